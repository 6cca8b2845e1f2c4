import { dirname, join } from "node:path";
import { landingOf, pathIn } from "../team/edit-places.js";
import type { Need } from "../tools/context.js";
import type { Liaison } from "./liaison.js";
import { ToolWatch } from "./tool-watch.js";

interface Question {
  permission: "bash" | "edit" | "external_directory" | "webfetch";
  patterns: string[];
  always: string[];
  metadata: Record<string, unknown>;
}

/** One call of one of our tools, and how its host is asked. */
interface Asker {
  sessionId: string;
  callId: string;
  directory: string;
  /** The top of the project. Without a repository a host gives "/", which then holds nothing. */
  root: string;
  /** A file as the host's `edit` rules spell it. */
  ruleName(path: string, isOutside: boolean): string;
  ask(question: Question): Promise<void>;
}

async function outsideOf({ directory, root }: Asker, paths: string[]): Promise<string[]> {
  const spelled = root === dirname(root) ? [directory] : [directory, root];
  const homes = [...spelled, ...(await Promise.all(spelled.map((home) => landingOf(home))))];
  return paths.filter((path) => homes.every((home) => pathIn(home, path) === undefined));
}

async function enter(asker: Asker, folders: string[]): Promise<void> {
  const directories = await outsideOf(asker, [...new Set(folders)]);
  const patterns = directories.map((folder) => join(folder, "*"));
  if (patterns.length > 0)
    await asker.ask({
      permission: "external_directory",
      patterns,
      always: patterns,
      metadata: { directories, patterns },
    });
}

async function write(asker: Asker, liaison: Liaison, path: string): Promise<void> {
  const { sessionId, callId } = asker;
  await new ToolWatch(liaison).before({ tool: "write", sessionId, callId, args: { path } });
  await enter(asker, [dirname(path)]);
  const name = asker.ruleName(path, (await outsideOf(asker, [path])).length > 0);
  await asker.ask({ permission: "edit", patterns: [name], always: ["*"], metadata: { filepath: path } });
}

/** Puts the questions that the host's own shell, write and fetch tools put. */
export async function allow(need: Need, liaison: Liaison, asker: Asker): Promise<void> {
  switch (need.to) {
    case "run": {
      const { commands: patterns, always, text: command } = need;
      return asker.ask({ permission: "bash", patterns, always, metadata: { command } });
    }
    case "enter":
      return enter(asker, need.folders);
    case "write":
      return write(asker, liaison, need.path);
    case "fetch":
      return asker.ask({ permission: "webfetch", patterns: [need.url], always: ["*"], metadata: { url: need.url } });
  }
}
