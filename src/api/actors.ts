import type { Actor } from "../project/actor.js";
import { StateFolder } from "../project/state-folder.js";
import { Registry } from "../registry/registry.js";
import { createOtherSessionLookup } from "../sessions/principals.js";
import { defaultStorageDir, Paths } from "../storage/paths.js";
import { ignore } from "../util/errors.js";
import { findShellSession } from "./agent-shell.js";
import { warn } from "./cli-output.js";
import type { ToolContext } from "./tool-context.js";

const { env } = process;

/** Who a command acts as: by default the session whose shell runs it, if any. */
export async function createShellActor(directory: string, sessionId = findShellSession() ?? ""): Promise<Actor> {
  const registry = new Registry(new Paths(defaultStorageDir(env)).registry, (problem) => warn(`peermesh: ${problem}`));
  return {
    folder: await StateFolder.of(directory),
    sessionId,
    findOtherName: createOtherSessionLookup(registry, [sessionId]),
  };
}

/** Who a tool acts as. */
export async function createActor({ sessionId, directory, localPeer }: ToolContext): Promise<Actor> {
  const joining = localPeer().catch(ignore("state works without the mesh, and nobody else then counts as live"));
  const [folder, me] = await Promise.all([StateFolder.of(directory), joining]);
  const findOtherName = async (other: unknown): Promise<string | undefined> =>
    typeof other === "string" && other !== sessionId ? me?.findLiveName(other) : undefined;
  return { folder, sessionId, findOtherName };
}
