import { resolve } from "node:path";
import { commandText } from "../skills/script-command.js";
import { landingOf } from "../team/edit-places.js";
import type { ToolContext } from "./context.js";

async function allowText(context: ToolContext, text: string, cwd: string): Promise<void> {
  await context.allow({ to: "enter", folders: [cwd] });
  await context.allow({ to: "run", text, commands: [text], always: [text] });
}

export function allowScript(context: ToolContext, script: string, cwd: string, _shell: "bash" | "pwsh"): Promise<void> {
  return allowText(context, script, cwd);
}

export function allowProgram(context: ToolContext, argv: readonly string[], cwd: string): Promise<void> {
  return allowText(context, commandText(argv, {}), cwd);
}

export function allowPython(context: ToolContext, code: string, cwd: string): Promise<void> {
  return allowProgram(context, ["python3", "-c", code], cwd);
}

export function allowInput(
  context: ToolContext,
  line: string,
  job: { argv: readonly string[]; cwd: string; earlier: readonly string[] },
): Promise<void> {
  return allowText(context, line, job.cwd);
}

/** Gives the path to write to. */
export async function allowWrite(context: ToolContext, path: string): Promise<string> {
  const landing = await landingOf(resolve(context.directory, path));
  await context.allow({ to: "write", path: landing });
  return landing;
}

export function allowFetch(context: ToolContext, url: string): Promise<void> {
  return context.allow({ to: "fetch", url });
}
