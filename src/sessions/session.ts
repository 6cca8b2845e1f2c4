import { type Transcript, type TranscriptMessage, toTranscriptKey } from "../delivery/consumer.js";
import { MailboxHandle } from "../delivery/handle.js";
import type { Mailbox, MailboxSettings } from "../delivery/mailbox.js";
import { isFromUser } from "../delivery/user-words.js";
import { mailboxId } from "../mailbox/id.js";
import { markDeleted } from "../mailbox/inbox.js";
import type { Incoming } from "../mailbox/state.js";
import { tellIdle } from "../mesh/idle-notice.js";
import type { MeshNode } from "../mesh/node.js";
import type { Options } from "../mesh/options.js";
import { LocalPeer } from "../mesh/peer.js";
import { STOP_CALL, type StopRequest, type StopResult, stopRequest } from "../mesh/stop.js";
import { defaultName } from "../registry/names.js";
import type { SessionStatus } from "../registry/status.js";
import { errorText, ignore } from "../util/errors.js";
import type { AgentHost, SessionInfo, TurnSoFar } from "./host.js";
import { SessionReader } from "./reader.js";
import { type ModelRequest, RequestMail } from "./request-mail.js";
import { Turn } from "./turn.js";
import { Waker } from "./waker.js";

/** What the sessions and frontends of one directory share. */
export interface SessionContext {
  readonly host: AgentHost;
  readonly node: MeshNode;
  readonly options: Options;
  readonly settings: MailboxSettings;
  /** Call it when mail, a name or a focus has changed. Never throws. */
  changed(): void;
}

/** What a session needs to know of a frontend. */
interface FrontendView {
  readonly focus: Session | undefined;
  /** The name that the session in focus goes by, unless it keeps its own. */
  readonly nameForFocus: string | undefined;
  readonly handles: MailboxHandle[];
  readonly mailboxes: Mailbox[];
  readonly behind: Session[];
}

/** What a session needs of the manager that holds it. No call throws. */
export interface SessionOwner extends SessionContext {
  readonly frontends: FrontendView[];
  find(sessionId: string): Session | undefined;
  /** The frontend that has this session in focus. */
  findFrontend(session: Session): FrontendView | undefined;
  /** The session's mailbox is now open in this process, or no longer. */
  opened(session: Session): void;
  closed(session: Session): void;
  deleted(sessionId: string): void;
  took(session: Session, message: Incoming): void;
  onStop(session: Session, request: StopRequest): Promise<StopResult>;
}

/** One session of a host as a peer: its mailbox, its transcript, and its turns. */
export class Session {
  readonly id: string;
  readonly handle: MailboxHandle;
  readonly localPeer: LocalPeer;
  readonly turn: Turn;
  readonly waker: Waker;
  readonly reader: SessionReader;
  readonly transcript: Transcript;
  /** The latest question that its model has read and its parent waits on. Whoever answers it unsets it. */
  parentsQuestion: string | undefined;
  readonly requestMail: RequestMail;
  /** The mailbox of a child session's parent. */
  readonly parentId: string | undefined;
  status: SessionStatus = {};
  /** Where it works. That is the host's directory, except for a worker whose own is gone. */
  directory: string;
  /** The host no longer had it when it came into use here. It is open only to settle what it left. */
  wasDeleted = false;
  /** What other processes may ask of this session with `callTarget`, by method. Each must check its arguments. */
  readonly calls = new Map<string, (args: unknown) => Promise<unknown>>();
  private workerName: string | undefined;
  private hops = 0;
  /** `hasRemoteMail` as it was set in this process, perhaps before the mailbox was open. */
  private remoteMail: boolean | undefined;
  /** Its value when the mailbox left this process, where a turn may still be running on that mail. */
  private remoteMailAtClose = false;

  /** `nameMailboxId` is the name mailbox that last pointed at it, in this run or an earlier one. */
  constructor(
    public info: SessionInfo,
    public nameMailboxId: string | undefined,
    private readonly context: SessionOwner,
  ) {
    const { host, node, options, settings } = context;
    const id = mailboxId("session", info.id);
    const name = defaultName(host.directory, id);
    const place = { project: settings.project, startedAt: Date.now() };
    const parentId = info.parent && mailboxId("session", info.parent);
    this.id = id;
    this.parentId = parentId;
    this.directory = host.directory;
    this.transcript = host.transcript(info.id);
    this.requestMail = new RequestMail(id, () => this.reader.sources().map(({ mailbox }) => mailbox));
    this.handle = new MailboxHandle(
      {
        id,
        settings,
        profile: () => ({
          kind: "session",
          name: this.workerName ?? name,
          chosen: this.info.worker,
          directory: this.directory,
          ...place,
          state: this.turn.activity,
          session: { id: this.info.id, title: this.info.title, parent: this.info.parent, worker: this.info.worker },
          desk: this.nameMailboxId,
          status: this.status,
        }),
        calls: this.calls,
        yields: true,
        standsBy: true,
        onOpen: (mailbox) => this.startReading(mailbox),
        onClosing: () => this.stopReading(),
      },
      node,
    );
    this.localPeer = new LocalPeer(
      {
        name: () => context.findFrontend(this)?.nameForFocus ?? this.workerName ?? name,
        project: settings.project,
        own: () => this.handle,
        nameMailboxes: () => context.findFrontend(this)?.handles ?? [],
        origins: () => context.frontends.flatMap((frontend) => frontend.handles),
        behind: () => context.findFrontend(this)?.behind.map(({ handle }) => handle) ?? [],
        hops: () => this.chainLength,
        hasRemoteMail: () => this.hasRemoteMail,
        isParentOrChild: ({ peer, parent }) => parent === info.id || peer === parentId,
        wasGiven: (reply) => {
          this.follow(reply);
          this.requestMail.returnedByTool(reply);
        },
      },
      node,
      options,
    );
    this.turn = new Turn({
      clock: node.ports.clock,
      unread: () => this.requestMail.unseen().flatMap((message) => (message.wake ? toTranscriptKey(id, message) : [])),
      cancelWake: () => void this.waker.cancelWakes(),
      wake: (key, again) =>
        void this.waker
          .wake(key, again)
          .catch((error: unknown) => host.report(`a session cannot be woken for its mail: ${errorText(error)}`)),
      onChange: () => {
        void this.handle.publish();
        void this.pump();
      },
      onEnd: () => this.tellIdle(),
    });
    this.waker = new Waker({
      id,
      paths: node.paths,
      project: settings.project,
      turn: this.turn,
      requestMail: this.requestMail,
      transcript: this.transcript,
      sources: () => this.reader.sources(),
      isOpen: () => this.reader.isOpen,
      updateStatus: (change) => this.updateStatus(change),
      report: host.report,
    });
    this.reader = new SessionReader({
      id,
      clock: node.ports.clock,
      turn: this.turn,
      requestMail: this.requestMail,
      transcript: this.transcript,
      mailbox: () => this.handle.mailbox,
      nameMailboxes: () =>
        context.frontends.flatMap(({ mailboxes, focus }) =>
          mailboxes.map((mailbox) => ({ mailbox, givesNew: focus === this })),
        ),
      isPaused: () => this.waker.isPaused,
      taking: ({ far }) => {
        if (far) this.hasRemoteMail = true;
      },
      took: (message) => this.took(message),
      onGone: () => context.deleted(info.id),
    });
    this.calls.set(STOP_CALL, async (args) => {
      const request = stopRequest.parse(args);
      await this.waker.projectPause.refresh();
      return context.onStop(this, request);
    });
    if (info.busy) this.turn.started();
  }

  /** Only the mesh knows a worker from any other child session. */
  becomeWorker(name: string): void {
    this.workerName = name;
    this.info = { ...this.info, worker: true };
  }

  /** Publishes a change. Undefined removes a field. */
  updateStatus(change: SessionStatus): void {
    this.status = { ...this.status, ...change };
    void this.handle.publish();
  }

  continueChain(hops: number): void {
    this.hops = hops;
  }

  /** Hands over the mail that can be delivered now. */
  pump(): Promise<void> {
    return this.reader.pump();
  }

  /** Hands over nothing meanwhile: mail that waited for the name must get its place in the order first. */
  whilePaused(work: () => Promise<void>): Promise<void> {
    return this.reader.whilePaused(work);
  }

  /** A child session goes on with its parent's chain. */
  get chainLength(): number {
    return Math.max(this.hops, this.context.find(this.info.parent ?? "")?.chainLength ?? 0);
  }

  /** It, or the session that started it, has had mail from another machine since a person's last prompt. */
  get hasRemoteMail(): boolean {
    const { mailbox } = this.handle;
    return this.remoteMail ?? (mailbox ? mailbox.state.head.far === true : this.remoteMailAtClose);
  }

  set hasRemoteMail(has: boolean) {
    this.remoteMail = has;
    this.saveRemoteMail();
  }

  /** Other releases in this process know `localPeer` and `hasRemoteMail` by the next two names. */
  get member(): LocalPeer {
    return this.localPeer;
  }

  get hasFarMail(): boolean {
    return this.hasRemoteMail;
  }

  set hasFarMail(has: boolean) {
    this.hasRemoteMail = has;
  }

  /** A person's prompt ends every chain of hops. */
  prompted(cause: "person" | "peer"): void {
    if (cause === "person") [this.hops, this.hasRemoteMail] = [0, false];
    // A subagent's prompts, and a worker's first one, come from its parent.
    const isDelegated = this.info.worker ? this.turn.isExpected : this.info.parent !== undefined;
    if (cause === "person" && !isDelegated) void this.waker.resumeProject();
    this.turn.onItsWay.clear();
    this.turn.prompted(cause);
  }

  /** The host has a new title for it, or has left undo. */
  updated(info: SessionInfo): void {
    const retitled = info.title !== this.info.title;
    if (this.info.inUndo && !info.inUndo) this.turn.undoEnded();
    this.info = { ...info, worker: this.info.worker };
    if (retitled) void this.handle.publish();
    this.context.changed();
    void this.pump();
  }

  get turnSoFar(): TurnSoFar {
    const { inRequest } = this.requestMail;
    return { inRequest, isPeers: this.turn.isPeers, hops: this.hops, hasFarMail: this.hasRemoteMail };
  }

  /** The plugin was loaded again during this turn. */
  resumeTurn({ inRequest, isPeers, hops, hasFarMail: hasRemoteMail }: TurnSoFar): void {
    this.hasRemoteMail = hasRemoteMail;
    this.requestMail.inRequest = inRequest;
    this.hops = hops;
    this.turn.prompted(isPeers ? "peer" : "person");
  }

  /** Gives the messages that the host must add to the request, directly after the summary. */
  requested(request: ModelRequest): TranscriptMessage[] {
    if (this.requestMail.unseen().some(({ far }) => far)) this.hasRemoteMail = true;
    return this.requestMail.requested(request);
  }

  /** The working model has begun to answer the latest request. */
  answered(): void {
    const question = this.requestMail.answered().findLast(({ waits, from }) => waits && from === this.parentId);
    this.parentsQuestion = question?.id ?? this.parentsQuestion;
  }

  /** The session is deleted. Its mailbox stays open, unlisted, to say so to late senders. */
  async markDeleted(): Promise<void> {
    const sources = this.reader.sources();
    await this.stopReading();
    await Promise.all(sources.map(({ mailbox }) => mailbox.commit((state) => markDeleted(state, this.id))));
    await this.handle.publish();
  }

  /** The transcript outlasts the process, so `hasRemoteMail` is kept in the mailbox. */
  private saveRemoteMail(): void {
    const [{ mailbox }, far] = [this.handle, this.hasRemoteMail];
    if (!mailbox || far === (mailbox.state.head.far ?? false)) return;
    mailbox
      .commit(() => ({ events: [["head", { far }]], frames: [] }))
      .catch(ignore("the store reports a failing disk, and this process uses the value in memory"));
  }

  private follow({ hops, far }: Incoming): void {
    this.hops = hops;
    if (far) this.hasRemoteMail = true;
  }

  private took(message: Incoming): void {
    this.follow(message);
    this.context.took(this, message);
    if (isFromUser(this.id, message)) void this.waker.resumeProject();
  }

  private tellIdle(): void {
    for (const { mailbox } of this.reader.sources())
      tellIdle(this.localPeer, mailbox, ({ seen, reader }) => seen === true && reader === this.id);
  }

  private startReading(mailbox: Mailbox): void {
    this.reader.start();
    this.saveRemoteMail();
    void this.waker.projectPause.refresh();
    mailbox.subscribe(() => {
      void this.pump();
      this.context.changed();
    });
    this.context.opened(this);
    if (this.turn.isAtRest) this.tellIdle();
  }

  private async stopReading(): Promise<void> {
    const stopping = this.reader.stop();
    this.turn.stop();
    this.waker.projectPause.unwatch();
    await stopping;
    this.transcript.forget?.();
    // Another process may have the mailbox next, and change the value.
    this.remoteMailAtClose = this.hasRemoteMail;
    this.remoteMail = undefined;
    this.context.closed(this);
  }
}
