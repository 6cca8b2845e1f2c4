/** What the job tools ask before they act. Each function rejects unless the host allows it. */

import { stat } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import type { ToolContext } from "../../api/tool-context.js";
import { resolveWriteTarget } from "../../project/edit-paths.js";
import { expandHome } from "../../storage/paths.js";
import { ignore } from "../../util/errors.js";
import {
  buildAlwaysPattern,
  createReading,
  findShell,
  quoteWords,
  type Reading,
  toSavablePattern,
} from "../../util/shell/words.js";

interface InputTarget {
  argv: readonly string[];
  cwd: string;
  /** What was typed before, oldest first. */
  earlier: readonly string[];
}

const loadReader = () => import("../../util/shell/reading.js");

const toAbsolute = (from: string, path: string): string => resolve(from, expandHome(path));

async function findFolder(path: string): Promise<string> {
  const found = await stat(path).catch(ignore("the path may not exist yet"));
  return found?.isDirectory() ? path : dirname(path);
}

async function allowReading(context: ToolContext, text: string, reading: Reading, cwd?: string): Promise<void> {
  if (reading.fault)
    throw new Error(
      `it cannot be checked against the permission rules, so it was not run: ${reading.fault}. Correct the shell syntax.`,
    );
  if (cwd !== undefined) {
    const folders = await Promise.all([...reading.paths].map((path) => findFolder(toAbsolute(cwd, path))));
    await context.allow({ to: "enter", folders: [cwd, ...folders] });
  }
  // Also ask for text that contains no command: an agent that may not use a shell must not get one.
  const found = reading.commands.size > 0 ? reading.commands : new Map([[text, toSavablePattern(text)]]);
  const always = [...new Set(found.values())].filter((pattern) => pattern !== undefined);
  await context.allow({ to: "run", text, commands: [...found.keys()], always });
  context.signal.throwIfAborted();
}

export async function allowScript(
  context: ToolContext,
  script: string,
  cwd: string,
  shell: "bash" | "pwsh",
): Promise<void> {
  const reading = (await loadReader()).readScript(script, shell === "bash" ? "bash" : "other");
  await allowReading(context, script, reading, cwd);
}

export async function allowProgram(context: ToolContext, argv: readonly string[], cwd: string): Promise<void> {
  await allowReading(context, quoteWords(argv).join(" "), (await loadReader()).readProgram(argv), cwd);
}

/** Python code is not analysed. It is checked as the command that would run it. */
export function allowPython(context: ToolContext, code: string, cwd: string): Promise<void> {
  const text = quoteWords(["python3", "-c", code]).join(" ");
  return allowReading(context, text, { ...createReading(), commands: new Map([[text, "python3 -c *"]]) }, cwd);
}

export async function allowInput(context: ToolContext, line: string, target: InputTarget): Promise<void> {
  const { argv, cwd, earlier } = target;
  const shell = findShell(argv);
  const reading = (await loadReader()).readInput(line, earlier, shell?.dialect ?? "bash", Boolean(shell));
  if (shell && reading.fault)
    reading.fault += ". Input for a shell must be shell syntax; start any other interactive program with Run";
  // The job's own folder was allowed when it started.
  const from = reading.paths.size > 0 ? cwd : undefined;
  if (shell) return allowReading(context, line, reading, from);
  // Any program may hand its input to a shell, so what looks like a command still counts as one.
  const words = quoteWords(argv);
  const text = [...words, "<<<", ...quoteWords([line])].join(" ");
  reading.commands.set(text, buildAlwaysPattern([...words, "<<<"]));
  return allowReading(context, text, { ...reading, fault: undefined }, from);
}

/** Returns the path to write to, with all links resolved. */
export async function allowWrite(context: ToolContext, path: string): Promise<string> {
  const spelled = toAbsolute(context.directory, path);
  const target = await resolveWriteTarget(spelled);
  await context.allow({ to: "write", paths: [...new Set([spelled, target])] });
  context.signal.throwIfAborted();
  return target;
}
