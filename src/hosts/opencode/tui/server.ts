import type { FeatureSet } from "../../../api/feature-set.js";
import { watchPeers } from "../../../mesh/peer-watch.js";
import { nameFault } from "../../../registry/names.js";
import { isOnline, type Peer } from "../../../registry/roster.js";
import type { SessionManager } from "../../../sessions/manager.js";
import type { Arrival } from "../../../sessions/terminals.js";
import type { Link } from "../../../transport/link.js";
import { Coalesced } from "../../../util/async.js";
import { nonce } from "../../../util/ids.js";
import { type Address, requests } from "./protocol.js";
import { TuiConnection } from "./server-connection.js";

/** Where terminals connect to their server. A terminal is there for exactly as long as its connection. */
export class TuiServer {
  private readonly tenant = `terminals-${nonce()}`;
  private readonly attendants = new Map<Link, Promise<TuiConnection>>();
  private peers: readonly Peer[] = [];
  private notes = new Map<string, string[]>();
  private readonly noting = new Coalesced(() => this.readNotes());
  private stopWatching: (() => void) | undefined;

  constructor(
    private readonly manager: SessionManager,
    private readonly features: FeatureSet,
    private readonly problems: () => string[],
    private readonly commands: () => string[],
  ) {
    manager.node.targets.set(this.tenant, { answer: (...call) => this.answer(...call) });
    manager.onChange = () => this.refresh();
  }

  get address(): Address | undefined {
    const { socket } = this.manager.node.host;
    return socket === undefined ? undefined : { socket, tenant: this.tenant, directory: this.manager.host.directory };
  }

  /** The terminals notice, and look for whatever takes our place. */
  close(): void {
    this.manager.node.targets.delete(this.tenant);
    for (const link of this.attendants.keys()) link.close();
  }

  private refresh(): void {
    for (const attendant of this.attendants.values()) attendant.then((ready) => ready.refresh()).catch(() => {});
  }

  private async readNotes(): Promise<void> {
    this.notes = await this.features.describePeers(
      Promise.resolve(this.peers.filter(isOnline)),
      this.manager.settings.project,
    );
    this.refresh();
  }

  private watch(): () => void {
    const { node, settings } = this.manager;
    const renote = (): void => void this.noting.request().catch(() => {});
    const noteWatches = this.features.parts.flatMap((part) => part.watchPeerNotes?.(settings.project, renote) ?? []);
    const stopPeers = watchPeers(
      node,
      (peers) => {
        this.peers = peers;
        this.refresh();
        if (noteWatches.length > 0) renote();
      },
      node.findBridge(this.manager.options),
    );
    return () => {
      stopPeers();
      for (const watch of noteWatches)
        void this.features.guard("notes on peers cannot be watched", async () => (await watch)());
    };
  }

  private async answer(method: string, args: unknown, link: Link): Promise<unknown> {
    if (method === "hello" && !this.attendants.has(link)) this.admit(link, requests.hello.args.parse(args));
    return (await this.attendants.get(link))?.answer(method, args);
  }

  private admit(link: Link, { name, desk }: Arrival): void {
    const { manager, features, problems, commands } = this;
    const around = {
      manager,
      commands,
      features,
      peers: () => this.peers,
      notesOf: (id: string) => this.notes.get(id) ?? [],
      problems,
    };
    const attendant = manager.terminals
      .frontend({ name: name && !nameFault(name) ? name : undefined, desk })
      .then((frontend) => new TuiConnection(frontend, link, around));
    this.attendants.set(link, attendant);
    this.stopWatching ??= this.watch();
    link.watch(undefined, () => {
      this.attendants.delete(link);
      if (this.attendants.size === 0) {
        this.stopWatching?.();
        this.stopWatching = undefined;
      }
      void features.guard("a closed terminal cannot be signed off", async () =>
        manager.terminals.detach((await attendant).frontend),
      );
    });
  }
}
