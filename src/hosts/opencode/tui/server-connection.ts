import { type Caller, runCommand } from "../../../api/command.js";
import type { PeerNotes } from "../../../api/feature.js";
import type { FeatureSet } from "../../../api/feature-set.js";
import { buildRows, selectPresent } from "../../../api/rows.js";
import type { View } from "../../../api/terminal.js";
import { listAncestors } from "../../../registry/needs.js";
import { hasPart, isOnline, type Peer } from "../../../registry/roster.js";
import type { Frontend } from "../../../sessions/frontend.js";
import type { SessionManager } from "../../../sessions/manager.js";
import type { Link } from "../../../transport/link.js";
import { Coalesced, Serial } from "../../../util/async.js";
import { ignore } from "../../../util/errors.js";
import { requests } from "./protocol.js";

const PUSH_MS = 5000;

interface ServerState {
  manager: SessionManager;
  features: FeatureSet;
  peers: readonly Peer[] | undefined;
  notes: PeerNotes;
  problems(): string[];
  commands(): string[];
}

/** The server's side of one terminal: it carries out its requests and keeps its view current. */
export class TuiConnection {
  private readonly pushing = new Coalesced(() => this.push());
  private readonly showing = new Serial();
  private pushed = "";

  constructor(
    readonly frontend: Frontend,
    private readonly link: Link,
    private readonly server: ServerState,
  ) {}

  refresh(): void {
    this.pushing.request().catch(ignore("the next change pushes the whole view again"));
  }

  async answer(name: string, args: unknown): Promise<unknown> {
    // What is typed concerns the session that was on screen at the time.
    if (name !== "show") await this.showing.run(async () => {});
    return (await this.dispatch(name, args).finally(() => this.refresh())) ?? null;
  }

  private async dispatch(name: string, args: unknown): Promise<unknown> {
    const { frontend } = this;
    const { manager, features } = this.server;
    if (name === "hello") return null;
    if (name === "decline") return manager.terminals.keepWaiting(frontend);
    if (name === "command") return this.runCommand(args);
    if (name === "show")
      return this.showing.run(() => manager.terminals.show(frontend, requests.show.parse(args) ?? undefined));
    const offered = features.parts.flatMap((part) => Object.entries(part.terminalRequests ?? {}));
    const answer = new Map(offered).get(name);
    if (!answer) throw new Error(`the server's peermesh has no "${name}". Restart OpenCode.`);
    return answer(args, frontend, () => this.attend());
  }

  private async runCommand(args: unknown): Promise<unknown> {
    const { frontend, server } = this;
    const { name, words, typed } = requests.command.parse(args);
    const command = server.features.commands.find((known) => known.name === name);
    if (!command) throw new Error(`the server's peermesh has no /${name}. Restart OpenCode.`);
    await this.attend();
    const caller = async (): Promise<Caller> => ({ frontend, me: frontend.localPeer, problems: server.problems() });
    const result = await runCommand(command, words, { sessionId: frontend.screen, caller });
    return typed ? result : result.text;
  }

  /** The user types here, so a session that is also open elsewhere comes here. */
  private async attend(): Promise<void> {
    const { screen, focus } = this.frontend;
    if (screen && !focus)
      await this.server.manager
        .attend(screen)
        .catch(ignore("the request then runs as the terminal, without the session"));
  }

  /** The roster may list the session in focus apart from its name for a moment. */
  private isOwn(peer: Peer): boolean {
    const { handles, focus } = this.frontend;
    return peer.id === focus?.id || handles.some(({ id }) => hasPart(peer, id));
  }

  private buildTeam(all: readonly Peer[]): View["team"] {
    const { manager, notes } = this.server;
    const { project } = manager.settings;
    const present = selectPresent(all).filter((peer) => peer.project === project || (peer.front && isOnline(peer)));
    const [own, others] = [true, false].map((wanted) => present.filter((peer) => this.isOwn(peer) === wanted)) as [
      Peer[],
      Peer[],
    ];
    const byId = new Map(all.map((peer) => [peer.id, peer]));
    const visited = new Set([this.frontend.focus, ...this.frontend.behind].map((session) => session?.id));
    // Showing another terminal's session, or one of its workers, would take that session from it.
    const isOpenable = (peer: Peer): boolean => [peer, ...listAncestors(peer, byId)].some(({ id }) => visited.has(id));
    return {
      rows: buildRows(others, notes, all),
      own: buildRows(own, notes, all)[0],
      project,
      openable: others.filter(isOpenable).map(({ id }) => id),
      notify: manager.options.notify,
    };
  }

  private buildView(): View {
    const { frontend, server } = this;
    const own = frontend.focus?.handle.mailbox;
    const states = [...(own ? [own] : []), ...frontend.mailboxes].map(({ state }) => state);
    const behind = frontend.behind.flatMap(({ handle }) => handle.mailbox?.state ?? []);
    const isStuck = !frontend.focus || frontend.focus.info.inUndo === true;
    const fresh = frontend.freshMail;
    const others = server.peers?.filter((peer) => peer.front && isOnline(peer) && !this.isOwn(peer)) ?? [];
    const added = server.features.parts.map((part) => frontend.screen && part.describeSession?.(frontend.screen));
    return {
      name: frontend.name,
      desk: frontend.nameMailboxId,
      commands: server.commands(),
      peers: others.map(({ id, nameBox, name, state, directory, session, queued }) => ({
        to: nameBox,
        name,
        state,
        directory,
        title: session?.title,
        queued,
        notes: server.notes.get(id) ?? [],
      })),
      team: server.peers && this.buildTeam(server.peers),
      held: [...states, ...behind].flatMap(({ held }) => [...held].map(({ key, name }) => ({ key, from: name }))),
      waiting: isStuck ? states.reduce((sum, { ready }) => sum + ready.size, 0) : 0,
      fresh: fresh && { key: fresh.key, from: fresh.name },
      offScreen: frontend.offScreen,
      ...Object.assign({}, ...added),
      problems: server.problems(),
    };
  }

  private async push(): Promise<void> {
    if (this.frontend.freshMail) await this.frontend.projectPause.refresh();
    const view = this.buildView();
    const text = JSON.stringify(view);
    if (text === this.pushed) return;
    this.pushed = "";
    await this.link.call("view", view, PUSH_MS);
    this.pushed = text;
  }
}
