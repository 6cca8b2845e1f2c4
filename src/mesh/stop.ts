/** Ends a peer's turn from any process. */
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { callTarget } from "../delivery/connection-pool.js";
import type { Peer } from "../registry/roster.js";
import { describeOwner } from "../storage/owner.js";
import { NoAnswerError } from "../transport/link.js";
import { errorText } from "../util/errors.js";
import { lazy } from "../util/lazy.js";
import type { MeshNode } from "./node.js";

/** The session call. Other releases use the same name, arguments and result. */
export const STOP_CALL = "stop";
export const stopRequest = lazy(() => z.object({ byParent: z.boolean() }));
export type StopRequest = z.infer<typeof stopRequest>;

/** `detail` is a phrase that can follow the peer's name and a colon. */
const stopResult = lazy(() =>
  z.object({ stopped: z.boolean(), detail: z.string(), wasWorking: z.boolean().optional() }),
);
export type StopResult = z.infer<typeof stopResult>;

/** How long a session's process tries to end the turn. */
export const STOP_MS = 15_000;
const PING_MS = 5000;
/** A mailbox may be on its way from one process to another. */
const TRIES = 3;

function fail(detail: string): StopResult {
  return { stopped: false, detail };
}

function explainClient({ parts }: Peer): string {
  return parts.some(({ agentPid }) => agentPid !== undefined)
    ? "it is an MCP agent, whose turns peermesh cannot end. Interrupt it in its own terminal"
    : "it is a script, which peermesh cannot end. End its process";
}

/** Undefined if the mailbox has left the process that the registry names. */
async function askHolder(node: MeshNode, peer: Peer, request: StopRequest): Promise<StopResult | undefined> {
  // The roster lists a frozen process as offline, so only its holder tells.
  const holder = await node.connections.findHolder(peer.id);
  const [own] = peer.parts;
  if (!holder && peer.state !== "offline" && own?.host && !own.host.socket)
    return fail("its process has no socket. Interrupt it in its own terminal");
  if (!holder || own?.passing) return { stopped: true, detail: "it is not running" };
  if (own?.kind === "client") return fail(explainClient(peer));
  if (!peer.session) return { stopped: true, detail: "it has no session open" };
  const { link, owner } = holder;
  try {
    const [answer] = await Promise.all([
      callTarget(link, peer.id, STOP_CALL, request, STOP_MS + PING_MS),
      link.call("ping", null, PING_MS),
    ]);
    return answer && stopResult.parse(answer.value);
  } catch (error) {
    const process = `process ${await describeOwner(owner)}`;
    if (error instanceof NoAnswerError)
      return link.isClosed ? undefined : fail(`${process} does not answer, and may be frozen. Resume it or end it`);
    if (!errorText(error).includes(`has no "${STOP_CALL}"`)) throw error;
    return fail(`${process} runs an older release of peermesh. Interrupt it in its own terminal, and restart it`);
  }
}

/** Resolves once the peer's turn has ended, or with the reason why it has not. Never rejects. */
export async function stopPeer(node: MeshNode, peer: Peer, { byParent = false } = {}): Promise<StopResult> {
  if (peer.machine) return fail("it is on another machine. Run peermesh stop there");
  try {
    for (let tries = 0; tries < TRIES; tries++) {
      const result = await askHolder(node, peer, { byParent });
      if (result) return result;
      await sleep(100);
    }
    return fail("its process cannot be reached. Interrupt it in its own terminal");
  } catch (error) {
    return fail(errorText(error).replace(/\.$/, ""));
  }
}
