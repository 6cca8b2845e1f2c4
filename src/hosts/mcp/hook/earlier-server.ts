/** What a hook does when it finds no pointer: its agent may still run the server of release 0.1.0, or none yet. */
import { z } from "zod";
import type { Entry } from "../../../registry/entry.js";
import { Registry } from "../../../registry/registry.js";
import { currentOwner } from "../../../storage/owner.js";
import { Paths, tryRealpath } from "../../../storage/paths.js";
import { Link } from "../../../transport/link.js";
import { LONGEST_TIMER_MS } from "../../../util/async.js";
import { ignore } from "../../../util/errors.js";
import { findAgentPid, isCodexDaemon } from "../agent-process.js";
import { type HookCall, parseEvent } from "./event.js";
import { formatOutput, type HookOutput, measureRoom } from "./output.js";
import { OFFER, offerRequest, WRITTEN } from "./protocol.js";

const ANSWER_MS = 5000;
const SERVER_START_MS = 30_000;

function openRegistry(storageDir: string): Registry {
  return new Registry(new Paths(storageDir).registry, ignore("any output would steer the agent"));
}

/** Such a server knows no sessions, so it is asked only if its process runs one. */
async function findServer(storageDir: string, { cli, cwd }: HookCall): Promise<Entry | undefined> {
  const [pid, { namespace }, entries] = await Promise.all([
    findAgentPid(),
    currentOwner(),
    openRegistry(storageDir).scan(),
  ]);
  const own = entries
    .filter(({ entry, live }) => live && entry.agentPid === pid && entry.host?.owner.namespace === namespace)
    .map(({ entry }) => entry);
  if (own.some(({ agent }) => agent) || (cli === "codex" && (await isCodexDaemon(pid)))) return undefined;
  const directory = await tryRealpath(cwd);
  const likely = own.length > 1 ? own.filter((entry) => entry.directory === directory) : own;
  return likely.length === 1 ? likely[0] : undefined;
}

/** False if there is no such server. */
export async function askEarlierServer(
  storageDir: string,
  event: unknown,
  wait: boolean,
  write: (output: HookOutput) => Promise<void>,
): Promise<boolean> {
  const call = parseEvent(event, { cwd: process.cwd(), wait });
  // Nothing here can tell whether a tool of Gemini's ran in a subagent.
  if (!call || call.isSubagent || (call.cli === "gemini" && call.tool)) return false;
  const args = offerRequest.safeParse({ ...call, bytes: measureRoom(call).bytes }).data;
  const server = args && (await findServer(storageDir, call));
  if (!server?.host?.socket) return false;
  const link = Link.to(server.host.socket, { onCall: async () => null });
  try {
    const answer = await link.call(OFFER, { to: server.id, args }, wait ? LONGEST_TIMER_MS : ANSWER_MS);
    const text = z.object({ value: z.string() }).parse(answer).value;
    await write(formatOutput(call, text));
    if (text) await link.call(WRITTEN, { to: server.id, args: null }, ANSWER_MS);
    return true;
  } finally {
    link.close();
  }
}

/** Repeats `attempt` after each change of the registry, until it succeeds or a server has had time to start. */
export async function retryAsServersJoin(storageDir: string, attempt: () => Promise<boolean>): Promise<void> {
  await new Paths(storageDir).prepare();
  let isOver = false;
  let onChange = (): void => {};
  const end = (): void => {
    isOver = true;
    watcher?.close();
    onChange();
  };
  const timer = setTimeout(end, SERVER_START_MS);
  const watcher = openRegistry(storageDir).watch(() => onChange(), end);
  try {
    while (!isOver) {
      const changed = new Promise<void>((resolve) => {
        onChange = resolve;
      });
      if (await attempt()) return;
      await changed;
    }
  } finally {
    clearTimeout(timer);
    end();
  }
}
