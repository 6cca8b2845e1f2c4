/** How a hook finds its server without reading the registry: each server links its socket under what it is known by. */
import { readlink } from "node:fs/promises";
import { join } from "node:path";
import { ignore } from "../../../util/errors.js";

/** What a hook sends, as one line of JSON. The server answers with a line: a `HookOutput`, or null if it is not meant. */
export interface HookRequest {
  event: unknown;
  cwd: string;
  wait: boolean;
  /** "session" asks only a server that knows the event's session. The others say how many the agent's process runs. */
  match: "session" | "only server" | "one of several";
}

/** The hook's second line. Without it, the mail goes back into the queue. */
export const WRITTEN_LINE = "written";

export const resolvePointers = (storageDir: string): string => join(storageDir, "hooks");

/** Containers may share a storage folder, and then the same pids. */
export async function readNamespace(): Promise<string> {
  const link = await readlink("/proc/self/ns/pid").catch(ignore("only Linux has namespaces"));
  return link?.replace(/\D/g, "") ?? "";
}

/** A pointer's name starts with one of these two. */
export const toProcessKey = (pid: number, namespace: string): string => `process-${pid}@${namespace}@`;
export const toSessionKey = (id: string): string => `session-${id.slice(0, 100).replace(/[^\w-]/g, "_")}@`;
