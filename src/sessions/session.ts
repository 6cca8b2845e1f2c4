import { Consumer, type Source } from "../delivery/consumer.js";
import { postKey, type TranscriptMessage, toTranscriptMessage } from "../delivery/envelope.js";
import { MailboxHandle } from "../delivery/handle.js";
import type { Mailbox } from "../delivery/mailbox.js";
import { deliver, markDeleted } from "../mailbox/inbox.js";
import { cancelWake, unbind } from "../mailbox/reading.js";
import type { Incoming } from "../mailbox/state.js";
import { tellIdle } from "../mesh/idle-notice.js";
import { LocalPeer } from "../mesh/peer.js";
import { defaultName } from "../registry/names.js";
import { waitAtMost } from "../util/async.js";
import { errorText } from "../util/errors.js";
import { mailboxId } from "../util/ids.js";
import type { SessionContext } from "./context.js";
import type { SessionInfo, Transcript, TurnSoFar } from "./host.js";
import { storeOnce } from "./host.js";
import { RemoteInfluence } from "./remote-influence.js";
import { type ModelRequest, RequestMail } from "./request-mail.js";
import { Turn } from "./turn.js";

const STORE_WAIT_MS = 2000;

/** One session of a host as a peer: its mailbox, the way into its transcript, and its turns. */
export class Session {
  readonly id: string;
  readonly handle: MailboxHandle;
  readonly localPeer: LocalPeer;
  readonly turn: Turn;
  /** The latest question that its model has read and its parent waits on. Whoever answers it unsets it. */
  parentsQuestion: string | undefined;
  readonly requestMail: RequestMail;
  private readonly influence = new RemoteInfluence(() => this.handle.mailbox);
  /** The mailbox of a child session's parent. */
  readonly parentId: string | undefined;
  private workerName: string | undefined;
  private readonly transcript: Transcript;
  private reader: Consumer | undefined;
  private hops = 0;
  private pauses = 0;

  /** `nameMailboxId` is the desk that it last had the focus of, in this run or an earlier one. */
  constructor(
    public info: SessionInfo,
    public nameMailboxId: string | undefined,
    private readonly context: SessionContext,
  ) {
    const { host, node, options, settings } = context;
    const id = mailboxId("session", info.id);
    const name = defaultName(host.directory, id);
    const place = { directory: host.directory, project: settings.project, startedAt: Date.now() };
    const parentId = info.parent && mailboxId("session", info.parent);
    this.id = id;
    this.parentId = parentId;
    this.transcript = host.transcript(info.id);
    this.requestMail = new RequestMail(id, () => this.sources().map(({ mailbox }) => mailbox));
    this.handle = new MailboxHandle(
      {
        id,
        settings,
        profile: () => ({
          kind: "session",
          name: this.workerName ?? name,
          chosen: this.info.worker,
          ...place,
          state: this.turn.activity,
          session: { id: this.info.id, title: this.info.title, parent: this.info.parent, worker: this.info.worker },
          desk: this.nameMailboxId,
        }),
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
        origins: () => context.frontends().flatMap((frontend) => frontend.handles),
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
      unread: () => this.requestMail.unseen().flatMap((message) => (message.wake ? postKey(id, message) : [])),
      cancelWake: () => {
        for (const { mailbox, givesNew } of this.sources())
          mailbox.commit((state) => cancelWake(state, id, givesNew)).catch(() => {});
      },
      wake: (key, again) => {
        const message = this.requestMail.unseen().find((unseen) => postKey(id, unseen) === key);
        if (!message) return;
        this.transcript
          .wake(toTranscriptMessage(id, message), again)
          .catch((error: unknown) => host.report(`a session cannot be woken for its mail: ${errorText(error)}`));
      },
      onChange: () => {
        void this.handle.publish();
        void this.pump();
      },
      onEnd: () => this.tellIdle(),
    });
    if (info.busy) this.turn.started();
  }

  /** Only the mesh knows a worker from any other child session. */
  becomeWorker(name: string): void {
    this.workerName = name;
    this.info = { ...this.info, worker: true };
  }

  continueChain(hops: number): void {
    this.hops = hops;
  }

  /** Hands over what mail can go in now. */
  async pump(): Promise<void> {
    await this.reader?.pump();
  }

  /** Hands over nothing meanwhile: mail that waited for the name must get its place in the order first. */
  async whilePaused(work: () => Promise<void>): Promise<void> {
    this.pauses += 1;
    try {
      await work();
    } finally {
      this.pauses -= 1;
      void this.pump().then(() => this.turn.wakeLater());
    }
  }

  /** A child session goes on with its parent's chain. */
  get chainLength(): number {
    return Math.max(this.hops, this.context.find(this.info.parent ?? "")?.chainLength ?? 0);
  }

  /** It, or the session that started it, has had mail from another machine since a person's last prompt. */
  get hasRemoteMail(): boolean {
    return this.influence.isPresent;
  }

  set hasRemoteMail(has: boolean) {
    this.influence.set(has);
  }

  /** A person's prompt ends every chain of hops. */
  prompted(cause: "person" | "peer"): void {
    if (cause === "person") [this.hops, this.hasRemoteMail] = [0, false];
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
  carryOn({ inRequest, isPeers, hops, hasFarMail: hasRemoteMail }: TurnSoFar): void {
    this.hasRemoteMail = hasRemoteMail;
    this.requestMail.inRequest = inRequest;
    this.hops = hops;
    this.turn.prompted(isPeers ? "peer" : "person");
  }

  /** Gives the posts that the host must add to the request, directly after the summary. */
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
    const sources = this.sources();
    await this.stopReading();
    await Promise.all(sources.map(({ mailbox }) => mailbox.commit((state) => markDeleted(state, this.id))));
    await this.handle.publish();
  }

  private sources(): Source[] {
    const { mailbox } = this.handle;
    if (!mailbox || !this.reader) return [];
    const nameMailboxes = this.context
      .frontends()
      .flatMap((frontend) => frontend.mailboxes.map((desk) => ({ mailbox: desk, givesNew: frontend.focus === this })));
    return [{ mailbox, givesNew: true }, ...nameMailboxes];
  }

  private follow({ hops, far }: Incoming): void {
    this.hops = hops;
    if (far) this.hasRemoteMail = true;
  }

  private tellIdle(): void {
    for (const { mailbox } of this.sources())
      tellIdle(this.localPeer, mailbox, ({ seen, reader }) => seen === true && reader === this.id);
  }

  private startReading(mailbox: Mailbox): void {
    this.reader = new Consumer(
      {
        id: this.id,
        sources: () => (this.pauses > 0 ? [] : this.sources()),
        // Whatever is stored during a turn's last step costs one more request, and a notice may cost none.
        defers: (message) => message.notice === true && !this.turn.isAtRest,
        take: (message, bind) => this.take(message, bind),
        took: (message) => {
          if (!message.notice) {
            this.follow(message);
            this.context.took(this, message);
          }
          if (message.wake) this.turn.wakeIfDue();
        },
      },
      this.context.node.ports.clock,
    );
    this.influence.save();
    mailbox.subscribe(() => {
      void this.pump();
      this.context.changed();
    });
    this.context.opened(this);
    if (this.turn.isAtRest) this.tellIdle();
  }

  private async stopReading(): Promise<void> {
    const { reader } = this;
    const nameMailboxes = this.sources().slice(1);
    this.reader = undefined;
    this.turn.stop();
    await waitAtMost(
      STORE_WAIT_MS,
      reader?.stop().then(() => this.letGo(nameMailboxes)),
    );
    this.transcript.forget?.();
    this.influence.forget();
    this.context.closed(this);
  }

  /** The desks stay here when the session moves to another process, so what they had begun for it is decided now. */
  private async letGo(nameMailboxes: Source[]): Promise<void> {
    for (const { mailbox } of nameMailboxes) {
      for (const message of [...mailbox.waiting()].filter(({ reader }) => reader === this.id)) {
        const post = toTranscriptMessage(this.id, message);
        const stored = await (this.transcript.has?.(post.key) ??
          this.transcript.store(post, async () => {}).then((outcome) => outcome === "stored"));
        await mailbox.commit((state) => (stored ? deliver(state, message.key) : unbind(message)));
      }
    }
  }

  private async take(message: Incoming, bind: () => Promise<void>): Promise<string | undefined> {
    this.requestMail.storing(message);
    if (message.far) this.hasRemoteMail = true;
    const outcome = await storeOnce(this.transcript, this.id, message, bind);
    if (outcome === "stored") return undefined;
    if (outcome === "in undo") return "the recipient's session is in undo";
    this.context.deleted(this.info.id);
    return "the recipient's session is gone";
  }
}
