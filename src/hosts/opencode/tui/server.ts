import type { FeatureSet } from "../../../api/feature-set.js";
import { selectPresent } from "../../../api/rows.js";
import { watchPeers } from "../../../mesh/peer-watch.js";
import { findNameFault } from "../../../registry/names.js";
import type { Peer } from "../../../registry/roster.js";
import type { SessionManager } from "../../../sessions/manager.js";
import type { Arrival } from "../../../sessions/terminals.js";
import type { Link } from "../../../transport/link.js";
import { Coalesced } from "../../../util/async.js";
import { ignore } from "../../../util/errors.js";
import { nonce } from "../../../util/ids.js";
import { type Address, requests } from "./protocol.js";
import { TuiConnection } from "./server-connection.js";

/** Where terminals connect to their server. A terminal counts as open for as long as its connection is. */
export class TuiServer {
  private readonly target = `terminals-${nonce()}`;
  private readonly connections = new Map<Link, Promise<TuiConnection>>();
  /** Unset until the first listing. */
  peers: readonly Peer[] | undefined;
  notes = new Map<string, string[]>();
  private readonly readingNotes = new Coalesced(() => this.readNotes());
  private stopWatching: (() => void) | undefined;

  constructor(
    readonly manager: SessionManager,
    readonly features: FeatureSet,
    readonly problems: () => string[],
    readonly commands: () => string[],
  ) {
    manager.node.targets.set(this.target, { answer: (...call) => this.answer(...call) });
    manager.onChange = () => this.refresh();
  }

  get address(): Address | undefined {
    const { socket } = this.manager.node.host;
    return socket === undefined ? undefined : { socket, tenant: this.target, directory: this.manager.host.directory };
  }

  /** The terminals notice, and look for whatever takes our place. */
  close(): void {
    this.manager.node.targets.delete(this.target);
    for (const link of this.connections.keys()) link.close();
  }

  private refresh(): void {
    for (const connection of this.connections.values())
      connection.then((ready) => ready.refresh()).catch(ignore("the terminal got that error as the answer to hello"));
  }

  private async readNotes(): Promise<void> {
    const present = Promise.resolve(selectPresent(this.peers ?? []));
    this.notes = await this.features.describePeers(present, this.manager.settings.project);
    this.refresh();
  }

  private watch(): () => void {
    const { node, settings, options } = this.manager;
    const reread = (): void =>
      void this.readingNotes.request().catch(ignore("the old notes stay until the next change"));
    const noteWatches = this.features.parts.flatMap((part) => part.watchPeerNotes?.(settings.project, reread) ?? []);
    for (const watch of noteWatches) void this.features.guard("notes on peers cannot be watched", () => watch);
    const stopPeers = watchPeers(
      node,
      (peers) => {
        this.peers = peers;
        this.refresh();
        if (noteWatches.length > 0) reread();
      },
      node.findBridge(options),
    );
    return () => {
      stopPeers();
      for (const watch of noteWatches)
        void this.features.guard("notes on peers cannot be watched", async () => (await watch)());
    };
  }

  private async answer(method: string, args: unknown, link: Link): Promise<unknown> {
    if (method === "hello" && !this.connections.has(link)) this.admit(link, requests.hello.parse(args));
    return (await this.connections.get(link))?.answer(method, args);
  }

  private admit(link: Link, { name, desk }: Arrival): void {
    const { manager, features } = this;
    const connection = manager.terminals
      .frontend({ name: name && !findNameFault(name) ? name : undefined, desk })
      .then((frontend) => new TuiConnection(frontend, link, this));
    this.connections.set(link, connection);
    this.stopWatching ??= this.watch();
    link.watch(undefined, () => {
      this.connections.delete(link);
      if (this.connections.size === 0) {
        this.stopWatching?.();
        this.stopWatching = undefined;
        this.peers = undefined;
      }
      void features.guard("a closed terminal cannot be signed off", async () =>
        manager.terminals.detach((await connection).frontend),
      );
    });
  }
}
