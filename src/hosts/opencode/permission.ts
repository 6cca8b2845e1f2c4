import { dirname, join } from "node:path";
import { formatJsonResult } from "../../api/json-result.js";
import type { Need } from "../../api/tool-context.js";
import type { ToolHooks } from "../../api/tool-hooks.js";
import { resolveWriteTarget, toTreePath } from "../../project/edit-paths.js";
import { isFields } from "../../util/json.js";

interface Question {
  permission: "bash" | "read" | "edit" | "external_directory" | "webfetch";
  patterns: string[];
  always: string[];
  metadata: Record<string, unknown>;
}

/** One call of one of our tools, and how its host is asked. */
interface Asker {
  sessionId: string;
  directory: string;
  /** The top of the project. Without a repository a host gives "/", which then holds nothing. */
  root: string;
  /** A file as the host's `read` and `edit` rules spell it. */
  ruleName(path: string, isOutside: boolean): string;
  ask(question: Question): Promise<void>;
  /** Collects what the features say about a write, for the result of the call. */
  notes: string[];
}

/** The lookup returns a path as the host spells it, which may be through a link. Undefined if it is outside the project. */
async function createProjectLookup({ directory, root }: Asker): Promise<(path: string) => string | undefined> {
  const homes = root === dirname(root) ? [directory] : [directory, root];
  const real = await Promise.all(homes.map((home) => resolveWriteTarget(home)));
  return (path) =>
    homes.flatMap((home, index) => {
      const inner = toTreePath(home, path) ?? toTreePath(real[index] ?? home, path);
      return inner === undefined ? [] : join(home, inner);
    })[0];
}

async function enter(asker: Asker, folders: string[]): Promise<void> {
  const inside = await createProjectLookup(asker);
  const directories = [...new Set(folders)].filter((folder) => !inside(folder));
  if (directories.length === 0) return;
  const patterns = directories.map((folder) => join(folder, "*"));
  await asker.ask({
    permission: "external_directory",
    patterns,
    always: patterns,
    metadata: { directories, patterns },
  });
}

/** Whether a prompt asks for nothing but to leave the project for some of these folders. */
export function entersOnly(folders: readonly string[], action: string, patterns: readonly string[]): boolean {
  const isListed = (pattern: string): boolean => folders.some((folder) => pattern === join(folder, "*"));
  return action === "external_directory" && patterns.length > 0 && patterns.every(isListed);
}

async function askToEdit(asker: Asker, paths: string[]): Promise<void> {
  const inside = await createProjectLookup(asker);
  const names = paths.map((path) => asker.ruleName(inside(path) ?? path, !inside(path)));
  const patterns = names.length > 0 ? [...new Set(names)] : ["*"];
  await asker.ask({
    permission: "edit",
    patterns,
    always: ["*"],
    metadata: { filepath: paths.at(-1) ?? asker.directory },
  });
}

async function read(asker: Asker, paths: string[]): Promise<void> {
  await enter(asker, paths.map(dirname));
  const inside = await createProjectLookup(asker);
  const names = paths.map((path) => asker.ruleName(inside(path) ?? path, !inside(path)));
  // The host's prompt for a read shows one file.
  for (const name of new Set(names))
    await asker.ask({ permission: "read", patterns: [name], always: ["*"], metadata: {} });
}

async function write(asker: Asker, hooks: ToolHooks, paths: string[]): Promise<void> {
  const edit = { sessionId: asker.sessionId, paths: paths.slice(0, 1) };
  await hooks.beforeTool(edit.sessionId, "write", edit.paths);
  await enter(asker, paths.map(dirname));
  await askToEdit(asker, paths);
  // A tool may write long after its call has returned, so the edit is recorded once it is allowed.
  asker.notes.push(...(await hooks.afterEdit(edit)));
}

/** Adds notes to a tool's result. JSON stays valid, and has them in its `note`. */
export function addNotes(text: string, notes: readonly string[]): string {
  if (notes.length === 0) return text;
  let result: unknown;
  try {
    result = JSON.parse(text);
  } catch {
    // The result is plain text.
  }
  if (!isFields(result)) return [text, ...notes].join("\n");
  const note = [result.note, ...notes].filter(Boolean).join(" ");
  return formatJsonResult({ ...result, note }, "The notes on its write left no room for the rest.");
}

/** Asks for the same permissions as the host's own shell, read, write and fetch tools. */
export async function allow(need: Need, hooks: ToolHooks, asker: Asker): Promise<void> {
  switch (need.to) {
    case "run": {
      const { commands: patterns, always, text: command } = need;
      return asker.ask({ permission: "bash", patterns, always, metadata: { command } });
    }
    case "enter":
      return enter(asker, need.folders);
    case "read":
      return read(asker, need.paths);
    case "write":
      return write(asker, hooks, need.paths);
    case "edit":
      return askToEdit(asker, need.paths);
    case "fetch":
      return asker.ask({ permission: "webfetch", patterns: [need.url], always: ["*"], metadata: { url: need.url } });
  }
}
