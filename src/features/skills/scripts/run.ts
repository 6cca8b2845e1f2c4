import { basename } from "node:path";
import { formatJsonResult } from "../../../api/json-result.js";
import type { ToolResult } from "../../../api/tool.js";
import type { ToolContext } from "../../../api/tool-context.js";
import { runProcess } from "../../../util/process/run.js";
import type { Skill } from "../skill.js";
import { checkWords, findInterpreter, formatCommand, toFlags } from "./command.js";
import { buildEnvironment } from "./environment.js";
import { findScript } from "./files.js";

const TIMEOUT_MS = 120_000;
const MAX_OUTPUT_BYTES = 20_000;
const STOPPED = {
  timeout: `the script was ended at its limit of ${TIMEOUT_MS / 1000} s. Run longer work with the shell tool.`,
  abort: "the script was ended because the call was aborted.",
};

interface ScriptCall {
  scriptPath: string;
  args?: string[] | Record<string, unknown>;
  env?: Record<string, unknown>;
}

/** Everything is checked before the user is asked, and nothing runs before the answer. */
export async function runScript(skill: Skill, call: ScriptCall, context: ToolContext): Promise<ToolResult> {
  const { scriptPath, args = {} } = call;
  const env = Object.fromEntries(Object.entries(call.env ?? {}).filter(([, value]) => value !== null));
  const script = await findScript(skill, scriptPath);
  const interpreter = await findInterpreter(script);
  const argv = [...interpreter, script, ...(Array.isArray(args) ? checkWords(args) : toFlags(args))];
  const environment = buildEnvironment(env);
  const text = formatCommand(argv, env);
  await context.allow({ to: "run", text, commands: [text], always: [text] });
  context.progress(`Running ${basename(script)}`);
  const { exitCode, stdout, stderr, stopped, durationMs } = await runProcess(argv, {
    cwd: context.directory,
    env: environment,
    timeoutMs: TIMEOUT_MS,
    maxOutputBytes: MAX_OUTPUT_BYTES,
    signal: context.signal,
    // Skills start servers that are meant to stay, such as tmux or a database.
    sparesDaemons: true,
  });
  const error = stopped && STOPPED[stopped];
  const result = { success: exitCode === 0 && !stopped, error, stdout, stderr, exitCode, duration: durationMs };
  return { text: formatJsonResult(result, "Have the script write long output to a file."), isError: !result.success };
}
