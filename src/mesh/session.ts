import { bury, deliver } from "../mailbox/inbox.js";
import { hush, unbind } from "../mailbox/reading.js";
import type { Incoming } from "../mailbox/state.js";
import { defaultName } from "../registry/names.js";
import { errorText } from "../storage/errors.js";
import { Endpoint } from "./endpoint.js";
import { type Post, postKey, postOf } from "./envelope.js";
import { handIn } from "./handing.js";
import type { SessionInfo, Transcript, TurnSoFar } from "./host.js";
import { tellIdle } from "./idle-notice.js";
import { mailboxId } from "./ids.js";
import type { Mailbox } from "./mailbox.js";
import { Member } from "./member.js";
import { atMost } from "./ports.js";
import type { Premises } from "./premises.js";
import { Reader, type Source } from "./reader.js";
import { RemoteInfluence } from "./remote-influence.js";
import { type ModelRequest, RequestMail } from "./request-mail.js";
import { Turn } from "./turn.js";

const STORE_WAIT_MS = 2000;

/** One session of a host as a peer: its mailbox, the way into its transcript, and its turns. */
export class Session {
  readonly id: string;
  readonly endpoint: Endpoint;
  readonly member: Member;
  readonly turn: Turn;
  /** The latest question that its model has read and its parent waits on. Whoever answers it unsets it. */
  parentsQuestion: string | undefined;
  readonly requestMail: RequestMail;
  private readonly influence = new RemoteInfluence(() => this.endpoint.mailbox);
  /** The mailbox of a child session's parent. */
  readonly parentId: string | undefined;
  private workerName: string | undefined;
  private readonly transcript: Transcript;
  private reader: Reader | undefined;
  private hops = 0;
  private pauses = 0;

  /** `deskId` is the desk that it last had the focus of, in this run or an earlier one. */
  constructor(
    public info: SessionInfo,
    public deskId: string | undefined,
    private readonly premises: Premises,
  ) {
    const { host, station, options, settings } = premises;
    const id = mailboxId("session", info.id);
    const name = defaultName(host.directory, id);
    const place = { directory: host.directory, project: settings.project, startedAt: Date.now() };
    const parentId = info.parent && mailboxId("session", info.parent);
    this.id = id;
    this.parentId = parentId;
    this.transcript = host.transcript(info.id);
    this.requestMail = new RequestMail(id, () => this.sources().map(({ mailbox }) => mailbox));
    this.endpoint = new Endpoint(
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
          desk: this.deskId,
        }),
        yields: true,
        standsBy: true,
        onOpen: (mailbox) => this.startReading(mailbox),
        onClosing: () => this.stopReading(),
      },
      station,
    );
    this.member = new Member(
      {
        name: () => premises.seatOf(this)?.nameForFocus ?? this.workerName ?? name,
        project: settings.project,
        own: () => this.endpoint,
        desks: () => premises.seatOf(this)?.endpoints ?? [],
        origins: () => premises.seats().flatMap((seat) => seat.endpoints),
        behind: () => premises.seatOf(this)?.behind.map(({ endpoint }) => endpoint) ?? [],
        hops: () => this.chainLength,
        hasFarMail: () => this.hasFarMail,
        isKin: ({ peer, parent }) => parent === info.id || peer === parentId,
        wasGiven: (reply) => {
          this.follow(reply);
          this.requestMail.returnedByTool(reply);
        },
      },
      station,
      options,
    );
    this.turn = new Turn({
      clock: station.ports.clock,
      unread: () => this.requestMail.unseen().flatMap((message) => (message.wake ? postKey(id, message) : [])),
      hush: () => {
        for (const { mailbox, givesNew } of this.sources())
          mailbox.commit((state) => hush(state, id, givesNew)).catch(() => {});
      },
      wake: (key, again) => {
        const message = this.requestMail.unseen().find((unseen) => postKey(id, unseen) === key);
        if (!message) return;
        this.transcript
          .wake(postOf(id, message), again)
          .catch((error: unknown) => host.report(`a session cannot be woken for its mail: ${errorText(error)}`));
      },
      onChange: () => {
        void this.endpoint.publish();
        void this.kick();
      },
      onEnd: () => this.tellIdle(),
    });
    if (info.busy) this.turn.started();
  }

  /** Only the mesh knows a worker from any other child session. */
  employAs(name: string): void {
    this.workerName = name;
    this.info = { ...this.info, worker: true };
  }

  continueChain(hops: number): void {
    this.hops = hops;
  }

  /** Hands over what mail can go in now. */
  async kick(): Promise<void> {
    await this.reader?.kick();
  }

  /** Hands over nothing meanwhile: mail that waited for the name must get its place in the order first. */
  async whilePaused(work: () => Promise<void>): Promise<void> {
    this.pauses += 1;
    try {
      await work();
    } finally {
      this.pauses -= 1;
      void this.kick().then(() => this.turn.wakeLater());
    }
  }

  /** A child session goes on with its parent's chain. */
  get chainLength(): number {
    return Math.max(this.hops, this.premises.find(this.info.parent ?? "")?.chainLength ?? 0);
  }

  /** It, or the session that started it, has had mail from another machine since a person's last prompt. */
  get hasFarMail(): boolean {
    return this.influence.isPresent;
  }

  set hasFarMail(has: boolean) {
    this.influence.set(has);
  }

  /** A person's prompt ends every chain of hops. */
  prompted(cause: "person" | "peer"): void {
    if (cause === "person") [this.hops, this.hasFarMail] = [0, false];
    this.turn.prompted(cause);
  }

  /** The host has a new title for it, or has left undo. */
  updated(info: SessionInfo): void {
    const retitled = info.title !== this.info.title;
    if (this.info.inUndo && !info.inUndo) this.turn.undoEnded();
    this.info = { ...info, worker: this.info.worker };
    if (retitled) void this.endpoint.publish();
    this.premises.changed();
    void this.kick();
  }

  get turnSoFar(): TurnSoFar {
    const { inRequest } = this.requestMail;
    return { inRequest, isPeers: this.turn.isPeers, hops: this.hops, hasFarMail: this.hasFarMail };
  }

  /** The plugin was loaded again during this turn. */
  carryOn({ inRequest, isPeers, hops, hasFarMail }: TurnSoFar): void {
    this.hasFarMail = hasFarMail;
    this.requestMail.inRequest = inRequest;
    this.hops = hops;
    this.turn.prompted(isPeers ? "peer" : "person");
  }

  /** Gives the posts that the host must add to the request, directly after the summary. */
  requested(request: ModelRequest): Post[] {
    if (this.requestMail.unseen().some(({ far }) => far)) this.hasFarMail = true;
    return this.requestMail.requested(request);
  }

  /** The working model has begun to answer the latest request. */
  answered(): void {
    const question = this.requestMail.answered().findLast(({ waits, from }) => waits && from === this.parentId);
    this.parentsQuestion = question?.id ?? this.parentsQuestion;
  }

  /** The session is deleted. Its mailbox stays open, unlisted, to say so to late senders. */
  async bury(): Promise<void> {
    const sources = this.sources();
    await this.stopReading();
    await Promise.all(sources.map(({ mailbox }) => mailbox.commit((state) => bury(state, this.id))));
    await this.endpoint.publish();
  }

  private sources(): Source[] {
    const { mailbox } = this.endpoint;
    if (!mailbox || !this.reader) return [];
    const desks = this.premises
      .seats()
      .flatMap((seat) => seat.mailboxes.map((desk) => ({ mailbox: desk, givesNew: seat.focus === this })));
    return [{ mailbox, givesNew: true }, ...desks];
  }

  private follow({ hops, far }: Incoming): void {
    this.hops = hops;
    if (far) this.hasFarMail = true;
  }

  private tellIdle(): void {
    for (const { mailbox } of this.sources())
      tellIdle(this.member, mailbox, ({ seen, reader }) => seen === true && reader === this.id);
  }

  private startReading(mailbox: Mailbox): void {
    this.reader = new Reader(
      {
        id: this.id,
        sources: () => (this.pauses > 0 ? [] : this.sources()),
        // Whatever is stored during a turn's last step costs one more request, and a notice may cost none.
        defers: (message) => message.notice === true && !this.turn.isAtRest,
        take: (message, bind) => this.take(message, bind),
        took: (message) => {
          if (!message.notice) {
            this.follow(message);
            this.premises.took(this, message);
          }
          if (message.wake) this.turn.wakeIfDue();
        },
      },
      this.premises.station.ports.clock,
    );
    this.influence.save();
    mailbox.subscribe(() => {
      void this.kick();
      this.premises.changed();
    });
    this.premises.opened(this);
    if (this.turn.isAtRest) this.tellIdle();
  }

  private async stopReading(): Promise<void> {
    const { reader } = this;
    const desks = this.sources().slice(1);
    this.reader = undefined;
    this.turn.stop();
    await atMost(
      STORE_WAIT_MS,
      reader?.stop().then(() => this.letGo(desks)),
    );
    this.transcript.forget?.();
    this.influence.forget();
    this.premises.closed(this);
  }

  /** The desks stay here when the session moves to another process, so what they had begun for it is decided now. */
  private async letGo(desks: Source[]): Promise<void> {
    for (const { mailbox } of desks) {
      for (const message of [...mailbox.waiting()].filter(({ reader }) => reader === this.id)) {
        const post = postOf(this.id, message);
        const stored = await (this.transcript.has?.(post.key) ??
          this.transcript.store(post, async () => {}).then((outcome) => outcome === "stored"));
        await mailbox.commit((state) => (stored ? deliver(state, message.key) : unbind(message)));
      }
    }
  }

  private async take(message: Incoming, bind: () => Promise<void>): Promise<string | undefined> {
    this.requestMail.storing(message);
    if (message.far) this.hasFarMail = true;
    const outcome = await handIn(this.transcript, this.id, message, bind);
    if (outcome === "stored") return undefined;
    if (outcome === "in undo") return "the recipient's session is in undo";
    this.premises.deleted(this.info.id);
    return "the recipient's session is gone";
  }
}
