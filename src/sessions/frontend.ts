import type { MailboxHandle } from "../delivery/handle.js";
import type { Mailbox } from "../delivery/mailbox.js";
import { mailboxId } from "../mailbox/id.js";
import { adoptPolicy } from "../mailbox/inbox.js";
import type { Policy } from "../mailbox/policy.js";
import { judgeAgain } from "../mailbox/reading.js";
import type { Incoming } from "../mailbox/state.js";
import { PauseWatch } from "../mesh/pause.js";
import { LocalPeer } from "../mesh/peer.js";
import type { Entry } from "../registry/entry.js";
import { findNameHolder, NameTakenError } from "../registry/name-holder.js";
import { findNameFault, sameName } from "../registry/names.js";
import type { ScannedEntry } from "../registry/registry.js";
import { withLock } from "../storage/lock/lock.js";
import { Serial } from "../util/async.js";
import { nonce } from "../util/ids.js";
import { NameMailbox } from "./name-mailbox.js";
import type { Session, SessionContext } from "./session.js";

/** What a frontend needs of the manager that holds it. */
export interface FrontendOwner extends SessionContext {
  /** The frontend that has this session in focus. */
  findFrontend(session: Session): Frontend | undefined;
}

function listFreeNameMailboxes(entries: readonly ScannedEntry[]): Entry[] {
  return entries
    .filter(({ entry, live }) => entry.kind === "desk" && !live)
    .map(({ entry }) => entry)
    .sort((a, b) => Number(b.chosen ?? 0) - Number(a.chosen ?? 0) || b.updatedAt - a.updatedAt);
}

/** A terminal or a headless server. It has a name with a mailbox, and points that name at one session: its focus. */
export class Frontend {
  focus: Session | undefined;
  /** Whether a person can see it. */
  terminal = false;
  /** The host's id of the session on its screen. That one is in focus, unless another process has it. */
  screen: string | undefined;
  /** The key of the last message that its terminal would not open a session for. */
  declined: string | undefined;
  /** The latest message that went into a session which its terminal has moved on from. */
  offScreen: { key: string; from: string; title: string } | undefined;
  private readonly visited = new Set<Session>();
  private readonly startedAt = Date.now();
  /** The first has the name. Others had the same name while offline, and still have mail for it. */
  private nameMailboxes: NameMailbox[] = [];
  private readonly homePeer: LocalPeer;
  private readonly changes = new Serial();
  /** True until the name has been given on purpose or has pointed at a session. */
  private provisional = true;
  private previous: Session | undefined;
  private homePolicy: Policy | undefined;
  /** While its project is stopped, no session is opened for mail. */
  readonly projectPause: PauseWatch;

  private constructor(private readonly context: FrontendOwner) {
    const { node, settings, host } = context;
    const isOpen = (): boolean => this.mailboxes.length > 0;
    this.projectPause = new PauseWatch(node.paths, settings.project, () => context.changed(), host.report, isOpen);
    this.homePeer = new LocalPeer(
      {
        name: () => this.name,
        project: context.settings.project,
        own: () => this.primary.handle,
        nameMailboxes: () => this.handles,
        behind: () => this.behind.map(({ handle }) => handle),
      },
      context.node,
      context.options,
    );
  }

  /**
   * Takes the requested name mailbox (`desk`) if that is free. Else it takes the configured name, else the one that
   * was last used in this directory, else a new default name.
   */
  static async open(
    context: FrontendOwner,
    wanted: { name?: string; desk?: string; terminal?: boolean },
  ): Promise<Frontend> {
    const { name, desk: nameMailboxId, terminal = false } = wanted;
    const frontend = new Frontend(context);
    frontend.terminal = terminal;
    await frontend.withNames(async (entries) => {
      // A service's terminals and its headless sessions do not inherit from each other, nor a named one from any.
      const isSameKind = (entry: Entry): boolean =>
        !context.host.service || (!name && Boolean(entry.terminal) === terminal);
      const isHere = (entry: Entry): boolean => entry.directory === context.host.directory && isSameKind(entry);
      const free = listFreeNameMailboxes(entries);
      const candidates = name
        ? [
            ...free.filter((entry) => entry.chosen && sameName(entry.name, name)),
            ...free.filter((entry) => isHere(entry) && !entry.chosen),
          ]
        : free.filter((entry) => isHere(entry) && !(entry.chosen && findNameHolder(entry.name, entries, "")));
      const earlier = entries.find(({ entry }) => entry.id === nameMailboxId)?.entry;
      if (nameMailboxId && (earlier?.kind ?? "desk") === "desk")
        await frontend.openNameMailbox(nameMailboxId, earlier?.chosen ? earlier.name : name);
      for (const entry of candidates)
        if (frontend.nameMailboxes.length === 0)
          await frontend.openNameMailbox(entry.id, name ?? (entry.chosen ? entry.name : undefined));
      if (frontend.nameMailboxes.length === 0) await frontend.openNameMailbox(mailboxId("desk", nonce()), name);
      frontend.provisional = !name && frontend.nameMailboxId !== nameMailboxId;
      await frontend.adoptWaitingMail(entries);
    });
    return frontend;
  }

  get name(): string {
    return this.primary.name;
  }

  get nameMailboxId(): string {
    return this.primary.id;
  }

  get nameForFocus(): string | undefined {
    return this.terminal ? this.name : this.primary.chosenName;
  }

  /** The peer that its commands act as. */
  get localPeer(): LocalPeer {
    return this.focus?.localPeer ?? this.homePeer;
  }

  /** With no session in focus: the latest mail that came in this run and wants a turn. */
  get freshMail(): Incoming | undefined {
    if (this.projectPause.since !== undefined) return undefined;
    const waiting = this.focus ? [] : this.mailboxes.flatMap(({ state }) => [...state.ready.keys()]);
    return waiting.findLast(
      ({ wake, reader, sentAt, hops }) => wake && !reader && (sentAt >= this.startedAt || hops === 0),
    );
  }

  /** With no session in focus: whether its terminal can be expected to open one for mail, now or when some comes. */
  get isOpeningSession(): boolean {
    const fresh = this.freshMail;
    const isEmpty = this.mailboxes.every(({ state }) => state.ready.size === 0);
    return this.terminal && !this.screen && (fresh ? fresh.key !== this.declined : isEmpty);
  }

  /** The sessions of this process that its terminal has moved on from and no other shows. */
  get behind(): Session[] {
    return [...this.visited].filter((session) => session.handle.mailbox && !this.context.findFrontend(session));
  }

  get handles(): MailboxHandle[] {
    return this.nameMailboxes.map((box) => box.handle);
  }

  get mailboxes(): Mailbox[] {
    return this.nameMailboxes.flatMap((box) => box.handle.mailbox ?? []);
  }

  async rename(name: string): Promise<void> {
    const fault = findNameFault(name);
    if (fault) throw new Error(`${fault}.`);
    await this.changes.run(() =>
      this.withNames(async (entries) => {
        const holder = findNameHolder(name, entries, this.primary.id);
        if (holder && !sameName(name, this.name)) throw new NameTakenError(name, holder);
        for (const box of this.nameMailboxes) box.chosenName = name;
        this.provisional = false;
        await this.publish();
        await this.adoptWaitingMail(entries);
      }),
    );
    this.context.changed();
  }

  /** With no session in focus, it is kept for the next session that has none of its own. */
  async setPolicy(policy: Policy): Promise<void> {
    if (!this.focus) this.homePolicy = policy;
    await this.localPeer.setPolicy(policy);
  }

  /** Points the name at a session, or at none. */
  focusOn(session: Session | undefined): Promise<void> {
    return this.changes.run(async () => {
      if (session === this.focus) return;
      if (session) {
        await this.returnTo(session.nameMailboxId);
        await this.sharePolicy(session);
        this.provisional = false;
        session.nameMailboxId = this.primary.id;
        await session.handle.publish();
      } else {
        await Promise.all(this.mailboxes.map((mailbox) => mailbox.commit(() => adoptPolicy(null))));
      }
      if (this.terminal && this.focus) this.visited.add(this.focus);
      this.previous = this.focus;
      this.focus = session;
      for (const mailbox of this.mailboxes) mailbox.explain(undefined);
      await this.publish();
      this.context.changed();
    });
  }

  /** Points the name at the session that it meant before, if that is still open here. */
  async restoreFocus(): Promise<void> {
    await this.focusOn(this.previous?.handle.mailbox ? this.previous : undefined);
    this.previous = undefined;
  }

  async publish(): Promise<void> {
    await Promise.all(this.handles.map((handle) => handle.publish()));
  }

  close(): Promise<void> {
    return this.changes.run(async () => {
      await Promise.all(this.handles.map((handle) => handle.close()));
      this.projectPause.unwatch();
    });
  }

  private get primary(): NameMailbox {
    const [first] = this.nameMailboxes;
    if (!first) throw new Error("this terminal has no mailbox yet. Try again.");
    return first;
  }

  private withNames(work: (entries: ScannedEntry[]) => Promise<void>): Promise<void> {
    const { node } = this.context;
    return withLock(node.paths.namesLock, async () => work(await node.scan()));
  }

  /** Appends a name mailbox, unless another process has it. */
  private async openNameMailbox(id: string, chosenName: string | undefined): Promise<NameMailbox | undefined> {
    const describe = () => ({
      startedAt: this.startedAt,
      focus: this.nameMailboxes[0] === box ? this.focus?.id : undefined,
      terminal: this.terminal,
      hidden: this.nameMailboxes.indexOf(box) > 0,
    });
    const box: NameMailbox = new NameMailbox(id, chosenName, describe, this.context);
    this.nameMailboxes.push(box);
    try {
      if (await box.handle.acquire()) return box;
    } finally {
      if (!box.handle.mailbox) this.nameMailboxes.pop();
    }
    return undefined;
  }

  private async leave(box: NameMailbox): Promise<void> {
    this.nameMailboxes = this.nameMailboxes.filter((other) => other !== box);
    await box.handle.close();
  }

  /** Takes over the mail that waited for this name in other name mailboxes. Those that have none lose the name. */
  private async adoptWaitingMail(entries: readonly ScannedEntry[]): Promise<void> {
    const name = this.primary.chosenName;
    for (const entry of listFreeNameMailboxes(entries)) {
      if (!name || !entry.chosen || !sameName(entry.name, name)) continue;
      const box = await this.openNameMailbox(entry.id, name);
      if (!box || box.hasMail) continue;
      box.chosenName = undefined;
      await this.leave(box);
    }
  }

  /** A resumed session gets its name back, unless this frontend has one that its user means to keep. */
  private async returnTo(nameMailboxId: string | undefined): Promise<void> {
    const current = this.primary;
    if (!nameMailboxId || nameMailboxId === current.id || (current.chosenName && !this.provisional)) return;
    await this.withNames(async (entries) => {
      const entry = listFreeNameMailboxes(entries).find(({ id }) => id === nameMailboxId);
      if (!entry || entry.directory !== this.context.host.directory) return;
      const wanted = entry.chosen
        ? !findNameHolder(entry.name, entries, current.id)
        : this.provisional && !current.chosenName;
      const before = [...this.nameMailboxes];
      const box = wanted && (await this.openNameMailbox(entry.id, entry.chosen ? entry.name : undefined));
      if (!box) return;
      this.nameMailboxes = [box, ...before];
      // Mail for another chosen name goes on waiting for that name. Mail for this terminal stays with it.
      for (const old of before) if (old.chosenName || !old.hasMail) await this.leave(old);
      await this.adoptWaitingMail(entries);
    });
  }

  /** Mail for the name is judged in the name mailbox, which therefore follows the policy of the session in focus. */
  private async sharePolicy(session: Session): Promise<void> {
    const own = session.handle.mailbox;
    if (!own) return;
    const policy = own.state.head.policy ?? this.homePolicy ?? null;
    this.homePolicy = undefined;
    for (const mailbox of [own, ...this.mailboxes]) {
      if ((mailbox.state.head.policy ?? null) === policy) continue;
      await mailbox.commit(() => adoptPolicy(policy));
      if (mailbox !== own) await mailbox.commit(judgeAgain);
    }
  }
}
