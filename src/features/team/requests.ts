/** What the dialogs of /peers ask of the server. Other releases use the same names and arguments. */
import { z } from "zod";
import { type CommandResult, toErrorResult } from "../../api/command.js";
import type { FeatureEnv, FeatureParts, Sessions } from "../../api/feature.js";
import { decideHeld, listHeld } from "../../mesh/held-mail.js";
import { stopPeer } from "../../mesh/stop.js";
import type { Peer } from "../../registry/roster.js";
import type { Frontend } from "../../sessions/frontend.js";
import { settlesWithin } from "../../util/async.js";
import { lazy } from "../../util/lazy.js";

/** Well below the time for which a terminal waits for an answer. */
const LANDING_WAIT_MS = 10_000;

const aboutPeer = lazy(() => z.object({ peer: z.string() }));
const peeking = lazy(() => z.object({ width: z.int().positive() }));
const decision = lazy(() => z.object({ key: z.string(), accept: z.boolean() }));

async function findPeer(args: unknown, { localPeer }: Frontend): Promise<Peer> {
  const { peer: id } = aboutPeer.parse(args);
  const peer = (await localPeer.peers()).find((one) => one.id === id);
  if (!peer) throw new Error("that peer has left. Open /peers again.");
  return peer;
}

export function startRequests({ directory, options }: FeatureEnv, sessions: Sessions): FeatureParts {
  /** None rejects, because nobody may be waiting when it ends. */
  const landings = new Map<string, Promise<CommandResult>>();
  const running = new Set<string>();
  const closing = new AbortController();
  const findNode = async () => (await sessions.manager()).node;

  async function land(peer: Peer, { localPeer }: Frontend): Promise<CommandResult> {
    const [landing, { formatResult }] = await Promise.all([
      import("../landing/land.js"),
      import("../landing/result.js"),
    ]);
    const mesh = { listPeers: () => localPeer.peers(true), openSender: async () => localPeer };
    const result = await landing.land({ directory, source: peer.id, options, signal: closing.signal, ...mesh });
    return { text: formatResult(result), tone: result.success ? "success" : "error" };
  }

  /** Null while the landing goes on. */
  async function awaitLanding(id: string): Promise<CommandResult | null> {
    const landing = landings.get(id);
    if (!landing)
      throw new Error('the server has restarted during the landing. "peermesh worktrees" shows its outcome.');
    return (await settlesWithin(landing, LANDING_WAIT_MS)) ? landing : null;
  }

  return {
    terminalRequests: {
      async peerPeek(args, frontend) {
        const { width } = peeking.parse(args);
        const { peek } = await import("../monitor/peek.js");
        return peek(await findNode(), await findPeer(args, frontend), width);
      },
      peerHeld: async (args, frontend) => listHeld(await findNode(), options, await findPeer(args, frontend)),
      async peerDecide(args, frontend) {
        const { key, accept } = decision.parse(args);
        const [node, peer] = await Promise.all([findNode(), findPeer(args, frontend)]);
        const messages = (await listHeld(node, options, peer)).filter((message) => message.key === key);
        return (await decideHeld(node, options, peer, { accept, messages })).length > 0;
      },
      async peerStop(args, frontend): Promise<CommandResult> {
        const peer = await findPeer(args, frontend);
        const { stopped, detail } = await stopPeer(await findNode(), peer);
        const text = `${stopped ? "Stopped" : "Could not stop"} "${peer.name}": ${detail}.`;
        return { text, tone: stopped ? "success" : "error" };
      },
      async peerLand(args, frontend) {
        const peer = await findPeer(args, frontend);
        if (!running.has(peer.id)) {
          running.add(peer.id);
          landings.set(
            peer.id,
            land(peer, frontend)
              .catch(toErrorResult)
              .finally(() => running.delete(peer.id)),
          );
        }
        return awaitLanding(peer.id);
      },
      peerLanded: (args) => awaitLanding(aboutPeer.parse(args).peer),
    },
    async close() {
      closing.abort();
      await Promise.allSettled(landings.values());
    },
  };
}
