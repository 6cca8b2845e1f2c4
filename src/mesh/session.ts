import { bury, deliver, see } from "../mailbox/inbox.js";
import { hush, unbind } from "../mailbox/reading.js";
import { type Incoming, merge } from "../mailbox/state.js";
import { defaultName } from "../registry/names.js";
import { errorText } from "../storage/errors.js";
import { Endpoint } from "./endpoint.js";
import { postKey, postOf } from "./envelope.js";
import { handIn } from "./handing.js";
import type { SessionInfo, Transcript, TurnSoFar } from "./host.js";
import { tellIdle } from "./idle-notice.js";
import { mailboxId } from "./ids.js";
import type { Mailbox } from "./mailbox.js";
import { Member } from "./member.js";
import { atMost } from "./ports.js";
import type { Premises } from "./premises.js";
import { Reader, type Source } from "./reader.js";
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
  /** It, or the session that started it, has had mail from another machine since a person's last prompt. */
  hasFarMail = false;
  /** The mailbox of a child session's parent. */
  readonly parentId: string | undefined;
  private workerName: string | undefined;
  private readonly transcript: Transcript;
  private reader: Reader | undefined;
  /** Post keys of the latest request to the model. */
  private inRequest: ReadonlySet<string> = new Set();
  /** Post keys of replies that are in tool results, and so in the next request. */
  private given: string[] = [];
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
          this.given.push(postKey(id, reply));
        },
      },
      station,
      options,
    );
    this.turn = new Turn({
      clock: station.ports.clock,
      unread: () => this.unseen().flatMap(([, message]) => (message.wake ? postKey(id, message) : [])),
      hush: () => {
        for (const { mailbox, givesNew } of this.sources())
          mailbox.commit((state) => hush(state, id, givesNew)).catch(() => {});
      },
      wake: (key, again) => {
        const message = this.unseen().find(([, unseen]) => postKey(id, unseen) === key)?.[1];
        if (!message) return;
        this.hasFarMail ||= this.unseen().some(([, { far }]) => far);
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
    return { inRequest: this.inRequest, isPeers: this.turn.isPeers, hops: this.hops, hasFarMail: this.hasFarMail };
  }

  /** The plugin was loaded again during this turn. */
  carryOn({ inRequest, isPeers, hops, hasFarMail }: TurnSoFar): void {
    this.hasFarMail = hasFarMail;
    this.inRequest = inRequest;
    this.hops = hops;
    this.turn.prompted(isPeers ? "peer" : "person");
  }

  requested(postKeys: Iterable<string>): void {
    this.inRequest = new Set([...postKeys, ...this.given]);
  }

  /** The model has begun to answer the latest request. */
  answered(): void {
    if (this.inRequest.size === 0) return;
    const read = this.inRequest;
    this.inRequest = new Set();
    this.given = this.given.filter((key) => !read.has(key));
    for (const { mailbox } of this.sources()) {
      const messages = [...mailbox.state.unseen].filter((message) => read.has(postKey(this.id, message)));
      this.parentsQuestion =
        messages.findLast(({ waits, from }) => waits && from === this.parentId)?.id ?? this.parentsQuestion;
      if (messages.length > 0)
        mailbox.commit((state) => merge(messages.map(({ key }) => see(state, key)))).catch(() => {});
    }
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
    this.hasFarMail ||= far === true;
  }

  private tellIdle(): void {
    for (const { mailbox } of this.sources())
      tellIdle(this.member, mailbox, ({ seen, reader }) => seen === true && reader === this.id);
  }

  private unseen(): [Mailbox, Incoming][] {
    return this.sources().flatMap(({ mailbox }) =>
      [...mailbox.state.unseen]
        .filter((message) => message.reader === this.id)
        .map((message): [Mailbox, Incoming] => [mailbox, message]),
    );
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
    const outcome = await handIn(this.transcript, this.id, message, bind);
    if (outcome === "stored") return undefined;
    if (outcome === "in undo") return "the recipient's session is in undo";
    this.premises.deleted(this.info.id);
    return "the recipient's session is gone";
  }
}
