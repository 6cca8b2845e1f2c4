/** What the keys of `watch` do to a peer. Mail goes out as "cli", as with `peermesh send`. */
import { checkMayDecideHeld, findShellSession } from "../../api/agent-shell.js";
import type { CliHost } from "../../api/feature.js";
import { type ExternalPeer, openExternalPeer } from "../../mesh/external-peer.js";
import { decideHeld, listHeld } from "../../mesh/held-mail.js";
import type { MeshNode } from "../../mesh/node.js";
import type { Options } from "../../mesh/options.js";
import type { Held, LocalPeer } from "../../mesh/peer.js";
import { stopPeer } from "../../mesh/stop.js";
import type { Peer } from "../../registry/roster.js";
import { formatResult } from "../landing/result.js";
import { type Peek, peek } from "./peek.js";

export interface Outcome {
  isDone: boolean;
  text: string;
}

export interface ActionSetup {
  node: MeshNode;
  options: Options;
  host: CliHost;
  report(problem: string): void;
}

const KEPT = new Set(["delivered", "queued", "held"]);

export class Actions {
  private readonly closing = new AbortController();
  private readonly running = new Set<Promise<unknown>>();

  constructor(private readonly setup: ActionSetup) {}

  peek(peer: Peer, width: number): Promise<Peek> {
    return peek(this.setup.node, peer, width);
  }

  write(peer: Peer, text: string): Promise<Outcome> {
    return this.withSender(peer, async (openSender) => {
      const { status, detail } = await (await openSender()).send({ to: peer.nameBox, text });
      return { isDone: KEPT.has(status), text: `To ${peer.name}: ${status}${detail ? `: ${detail}` : "."}` };
    });
  }

  listHeld(peer: Peer): Promise<Held[]> {
    return this.track(listHeld(this.setup.node, this.setup.options, peer));
  }

  async decide(peer: Peer, accept: boolean, message: Held): Promise<Outcome> {
    checkMayDecideHeld();
    const { node, options } = this.setup;
    const decided = await this.track(decideHeld(node, options, peer, { accept, messages: [message] }));
    const what = `the message from ${message.from.name}`;
    return decided.length > 0
      ? { isDone: true, text: `${accept ? "Accepted" : "Dropped"} ${what}.` }
      : { isDone: false, text: `Nothing was done: ${what} has expired or was decided.` };
  }

  async stop(peer: Peer): Promise<Outcome> {
    const { stopped, detail } = await stopPeer(this.setup.node, peer);
    return { isDone: stopped, text: `${peer.name} is ${stopped ? "" : "not "}stopped: ${detail}.` };
  }

  /** As `peermesh land` in the peer's project. */
  land(peer: Peer): Promise<Outcome> {
    const { node, host, report } = this.setup;
    return this.withSender(peer, async (openSender) => {
      const [{ land }, { options, problems }] = await Promise.all([
        import("../landing/land.js"),
        host.readPluginOptions(peer.project),
      ]);
      for (const problem of problems) report(problem);
      const result = await land({
        directory: peer.project,
        source: peer.id,
        shellSession: findShellSession(),
        options,
        signal: this.closing.signal,
        listPeers: () => node.roster({}),
        openSender,
      });
      return { isDone: result.success, text: formatResult(result) };
    });
  }

  /** Cancels a landing that is under way, and waits until it has cleaned up. */
  async close(): Promise<void> {
    this.closing.abort();
    await Promise.allSettled(this.running);
  }

  private track<T>(work: Promise<T>): Promise<T> {
    this.running.add(work);
    return work.finally(() => this.running.delete(work));
  }

  /** The sender is of the peer's own project, so the policy "auto" lets it in. */
  private withSender(peer: Peer, work: (open: () => Promise<LocalPeer>) => Promise<Outcome>): Promise<Outcome> {
    const { options, report } = this.setup;
    let sender: Promise<ExternalPeer> | undefined;
    const open = async (): Promise<LocalPeer> => {
      sender ??= openExternalPeer({
        options: { ...options, name: "cli" },
        directory: peer.project,
        report,
        passing: true,
      });
      return (await sender).localPeer;
    };
    return this.track(work(open).finally(() => Promise.allSettled([sender?.then(({ close }) => close())])));
  }
}
