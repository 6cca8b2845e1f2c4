import { z } from "zod";
import { defineTool, type Tool } from "../../api/tool.js";
import { findProgram } from "../../util/process/find-program.js";
import { quoteWord } from "../../util/shell/quote.js";
import type { JobContext } from "./calls.js";

const DEFAULT_SECONDS = 10;
const loadCalls = () => Promise.all([import("./calls.js"), import("./permission.js")]);

const timeoutUpTo = (most: number) =>
  z
    .number()
    .min(3, `it is in seconds, from 3 to ${most}`)
    .max(most, `it is in seconds, from 3 to ${most}; a job that takes longer goes on anyway`)
    .optional()
    .describe(`Seconds to wait, 3-${most}, default ${DEFAULT_SECONDS}`);
const pattern = z.string().optional().describe("Return once this regex is in the new output");
const outputPath = z.string().optional().describe("File to write the output to");
const GOES_ON = "Past its timeout it goes on as a job, and a message tells you of its end.";

interface Shell {
  name: string;
  program: "bash" | "pwsh";
  once(script: string): string[];
  interactive: { argv: string[]; preamble?: string };
}

/** Without --norc, bash takes a socket on stdin for a remote login and reads ~/.bashrc. */
const BASH: Shell = {
  name: "Bash",
  program: "bash",
  once: (script) => ["bash", "--norc", "-c", `exec 2>&1; ${script}`],
  interactive: {
    // Only with -i does bash survive a syntax error. Its warning about having no terminal is discarded.
    argv: ["bash", "--norc", "-c", 'exec "$BASH" --norc --noediting +H +o history -i 2>/dev/null'],
    preamble:
      "PS0= PS1= PS2=; unset PROMPT_COMMAND HISTFILE TMOUT; set +m +o history; shopt -u expand_aliases; trap 'exit 143' TERM; exec 2>&1\n",
  },
};

const PWSH_COMMAND = ["pwsh", "-NoLogo", "-NoProfile", "-Command"];
const PWSH: Shell = {
  name: "pwsh",
  program: "pwsh",
  once: (script) => [...PWSH_COMMAND, script],
  interactive: { argv: [...PWSH_COMMAND, "-"] },
};

function createShellTool({ name, program, once, interactive: open }: Shell): Tool<JobContext> {
  return defineTool({
    name,
    effect: "run",
    description: `Run a long or interactive ${program} command (pipes, no terminal). ${GOES_ON} interactive opens a shell that keeps its state until "exit". With task_id, cmd is a line for that job's stdin.`,
    args: {
      cmd: z.string().optional(),
      interactive: z.boolean().optional(),
      timeout: timeoutUpTo(180),
      task_id: z.string().optional(),
      wait_for_pattern: pattern,
    },
    async run({ cmd, interactive, timeout = DEFAULT_SECONDS, task_id, wait_for_pattern }, context) {
      const [{ startJob, typeInto }, { allowProgram, allowScript }] = await loadCalls();
      const waiting = { seconds: timeout, pattern: wait_for_pattern };
      if (task_id) return typeInto(context, name, task_id, cmd, waiting);
      const script = cmd?.trim() ? cmd : undefined;
      const cwd = context.directory;
      const allow = () => (script ? allowScript(context, script, cwd, program) : allowProgram(context, [program], cwd));
      const start = { tool: name, title: script ?? program, cwd, allow, ...waiting };
      if (interactive)
        return startJob(context, { ...start, ...open, checkedAs: [program], firstLine: script, inBackground: true });
      if (!script) throw new Error('give a command in "cmd", or set "interactive" to open a shell.');
      const line = program === "bash" ? script : undefined;
      return startJob(context, { ...start, argv: once(script), checkedAs: [program, "-c", script], line });
    },
  });
}

const runTool: Tool<JobContext> = defineTool({
  name: "Run",
  effect: "run",
  description: `Start a program with no shell. ${GOES_ON} With task_id, command is a line for that job's stdin.`,
  args: {
    command: z.string().optional(),
    args: z.array(z.union([z.string(), z.number()])).optional(),
    cwd: z.string().optional(),
    output_path: outputPath,
    timeout: timeoutUpTo(180),
    run_in_background: z.boolean().optional(),
    task_id: z.string().optional(),
    wait_for_pattern: pattern,
  },
  async run({ command, args = [], timeout = DEFAULT_SECONDS, task_id, ...given }, context) {
    const [{ resolveFolder, startJob, typeInto }, { allowProgram }] = await loadCalls();
    const waiting = { seconds: timeout, pattern: given.wait_for_pattern };
    const argv = [...(command === undefined ? [] : [command]), ...args.map(String)];
    if (task_id && given.output_path) throw new Error("output_path is for a new job. Export this one with job_output.");
    if (task_id) return typeInto(context, "Run", task_id, argv.length > 0 ? argv.join(" ") : undefined, waiting);
    if (!command?.trim()) throw new Error('name the program in "command", and its arguments in "args".');
    if (/^[^/]*\s/.test(command))
      throw new Error('"command" is the program alone. Put its arguments in "args", or use Bash for a command line.');
    const cwd = await resolveFolder(context, given.cwd);
    const line = argv.map((word) => quoteWord(word)).join(" ");
    const allow = () => allowProgram(context, argv, cwd);
    const options = { outputPath: given.output_path, inBackground: given.run_in_background, ...waiting };
    return startJob(context, { tool: "Run", title: line, line, argv, cwd, allow, ...options });
  },
});

const pythonTool: Tool<JobContext> = defineTool({
  name: "Python",
  effect: "run",
  description: `Run Python code of any length. ${GOES_ON}`,
  args: {
    code: z.string().regex(/\S/, "it is empty"),
    output_path: outputPath,
    timeout: timeoutUpTo(60),
  },
  async run({ code, output_path, timeout = DEFAULT_SECONDS }, context) {
    const [{ startJob }, { allowPython }] = await loadCalls();
    const cwd = context.directory;
    return startJob(context, {
      tool: "Python",
      title: code.trimStart().slice(0, 400),
      argv: ["python3", "-u", "-"],
      source: code,
      cwd,
      env: { PYTHONUNBUFFERED: "1", PYTHONIOENCODING: "utf-8" },
      allow: () => allowPython(context, code, cwd),
      outputPath: output_path,
      seconds: timeout,
    });
  },
});

const outputTool: Tool<JobContext> = defineTool({
  name: "job_output",
  effect: "run",
  description: "Read a job's new output, wait for it, export it or kill it. With no task_id, list your jobs.",
  args: {
    task_id: z.string().optional(),
    action: z.enum(["get", "list", "kill"]).optional(),
    wait: z.boolean().optional().describe("Wait for its end"),
    timeout: timeoutUpTo(180),
    wait_for_pattern: pattern,
    output_path: outputPath,
  },
  async run({ task_id, action, wait, timeout = DEFAULT_SECONDS, wait_for_pattern, output_path }, context) {
    const { listJobs, readJob } = await import("./calls.js");
    const kill = action === "kill";
    const isAboutOne = task_id || kill || wait || wait_for_pattern || output_path;
    if (action === "list" || !isAboutOne) return listJobs(context);
    if (!task_id) throw new Error('name the job in "task_id". With no arguments, job_output lists your jobs.');
    const reading = { kill, wait, seconds: timeout, pattern: wait_for_pattern, outputPath: output_path };
    return readJob(context, task_id, reading);
  },
});

let pwshPath: Promise<string | undefined> | undefined;

/** The pwsh tool is offered only if pwsh is installed, which is checked once per process. */
export async function createJobTools(): Promise<Tool<JobContext>[]> {
  pwshPath ??= findProgram(["pwsh"]);
  return [runTool, createShellTool(BASH), ...((await pwshPath) ? [createShellTool(PWSH)] : []), pythonTool, outputTool];
}
