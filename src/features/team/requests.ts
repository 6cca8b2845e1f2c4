/** What the dialogs of /peers ask of the server. Other releases use the same names and arguments. */
import { z } from "zod";
import type { CommandResult } from "../../api/command.js";
import type { FeatureEnv, FeatureParts, Sessions } from "../../api/feature.js";
import { stopPeer } from "../../mesh/stop.js";
import type { Peer } from "../../registry/roster.js";
import type { Frontend } from "../../sessions/frontend.js";
import { settlesWithin } from "../../util/async.js";
import { decideHeld, listHeld, peekAt } from "./peer-calls.js";

/** Well below the time for which a terminal waits for an answer. */
const LANDING_WAIT_MS = 10_000;

const aboutPeer = z.object({ peer: z.string() });
const decision = z.object({ key: z.string(), accept: z.boolean() });

async function findPeer(args: unknown, { localPeer }: Frontend): Promise<Peer> {
  const { peer: id } = aboutPeer.parse(args);
  const peer = (await localPeer.peers()).find((one) => one.id === id);
  if (!peer) throw new Error("that peer has left. Open /peers again.");
  return peer;
}

export function startRequests({ directory, options }: FeatureEnv, sessions: Sessions): FeatureParts {
  const landings = new Map<string, Promise<CommandResult>>();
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

  const running = new Set<string>();
  return {
    terminalRequests: {
      peerPeek: async (args, frontend) => peekAt(await findNode(), await findPeer(args, frontend), sessions.host),
      peerHeld: async (args, frontend) => listHeld(await findNode(), await findPeer(args, frontend)),
      async peerDecide(args, frontend) {
        const { key, accept } = decision.parse(args);
        return decideHeld(await findNode(), await findPeer(args, frontend), accept, key);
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
            land(peer, frontend).finally(() => running.delete(peer.id)),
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
