import type { TranscriptMessage } from "../../src/delivery/consumer.js";
import type { MessageStatus, SendResult } from "../../src/delivery/outcome.js";
import type { Limits } from "../../src/mailbox/policy.js";
import type { MailboxState } from "../../src/mailbox/state.js";
import type { Stage } from "./stage.js";

/** One call of `send`. Calls may share an id, and each has a text of its own. */
export interface Attempt {
  number: number;
  id: string;
  from: string;
  to: string;
  text: string;
  start: { elapsed: number; wall: number };
  stored?: true;
  /** A request that the working model answered held its whole text. */
  read?: true;
  /** What its sender was told that rules out a delivery. */
  denied?: string;
}

interface Story {
  attempts: Attempt[];
  /** The sender was told that it is on disk. */
  promised?: true;
  /** The sender was told that the recipient has it. */
  received?: true;
  userDropped?: true;
  userReordered?: true;
}

/** Holds all that users were told against what the transcripts show, then and for the rest of the run. */
export class Checks {
  readonly attempts: Attempt[] = [];
  private readonly stories = new Map<string, Story>();
  private readonly latestStored = new Map<string, Attempt>();
  private readonly transcriptKeys = new Set<string>();

  constructor(
    private readonly stage: Stage,
    private readonly limits: Limits,
  ) {}

  begin(id: string, from: string, to: string, padding: number): Attempt {
    const { clock } = this.stage;
    const number = this.attempts.length;
    const text = `<${number}>${"x".repeat(padding)}`;
    const attempt = { number, id, from, to, text, start: { elapsed: clock.elapsed, wall: clock.now() } };
    this.attempts.push(attempt);
    this.storyOf(id).attempts.push(attempt);
    return attempt;
  }

  userChose(id: string, choice: "userDropped" | "userReordered"): void {
    this.storyOf(id)[choice] = true;
  }

  stored(session: string, { key, forModel }: TranscriptMessage): void {
    const { stage } = this;
    const attempt = this.attemptIn(forModel);
    stage.trace(() => `${session} stores ${attempt?.id ?? forModel}`);
    if (this.transcriptKeys.has(key)) stage.violate(`twice: ${attempt?.id ?? "a notice"} is stored again`);
    else if (forModel.startsWith("[peermesh notice")) this.notice(forModel);
    else if (attempt?.to === session && forModel.includes(`\n${attempt.text}\n`)) this.arrived(attempt);
    else stage.violate(`garbled: ${session} got a text that nobody sent it`);
    this.transcriptKeys.add(key);
  }

  /** The working model has answered a request that held these posts. */
  answered(posts: TranscriptMessage[]): void {
    if (new Set(posts.map(({ key }) => key)).size < posts.length) this.stage.violate("twice: a request repeats a post");
    for (const { forModel } of posts) {
      const attempt = this.attemptIn(forModel);
      if (attempt && forModel.includes(`\n${attempt.text}\n`)) attempt.read = true;
    }
  }

  result(attempt: Attempt, { status, detail }: Omit<SendResult, "id">): void {
    // An error that owns up to its doubt claims nothing either way.
    if (status === "error" && detail?.includes("may yet")) {
      this.stage.count("send in doubt", attempt.id);
      return;
    }
    const story = this.storyOf(attempt.id);
    this.stage.count(`send ${status}`, attempt.id);
    if (status === "delivered" && !attempt.stored) this.stage.violate(`untrue: ${attempt.id} is not "delivered"`);
    if (["refused", "full", "error", "duplicate"].includes(status)) this.deny(attempt, status);
    if (status === "duplicate" && story.attempts[0] === attempt)
      this.stage.violate(`untrue: ${attempt.id} is no "duplicate"`);
    if (status === "held") story.received = true;
    if (status !== "error") story.promised = true;
  }

  /** Call it before asking for the status. The function that it gives takes the answer. */
  asking(id: string): (status: MessageStatus | null) => void {
    const { stage, limits } = this;
    const story = this.storyOf(id);
    const { promised } = story;
    const attempts = [...story.attempts];
    return (status) => {
      stage.trace(() => `status of ${id}: ${status?.receipt}/${status?.final}`);
      if (!status) return promised && stage.violate(`lost: the sender of ${id} knows nothing of it`);
      const { receipt, final } = status;
      story.promised = true;
      if (receipt === "accepted" || receipt === "held") story.received = true;
      if (final === "delivered" && !this.isStored(id)) stage.violate(`untrue: ${id} is not "delivered"`);
      if (status.seen && !this.isRead(id)) stage.violate(`untrue: ${id} is not "seen"`);
      if (status.seen) stage.count("status seen", id);
      if (final === "dropped" && !story.userDropped) stage.violate(`untrue: nobody "dropped" ${id}`);
      if (final && final !== "delivered" && final !== "unknown") for (const each of attempts) this.deny(each, final);
      if (final !== "expired" && final !== "unknown") return;
      const due = Math.min(limits.offlineExpiryMs, limits.heldExpiryMs);
      if (story.attempts.every(({ start }) => stage.clock.spanSince(start) < due))
        stage.violate(`lost: ${id} is "${final}" before its time ran out`);
    };
  }

  /** Once all is quiet, the two sides of a message have to tell the same story. */
  finish(id: string, status: MessageStatus | null, recipient: MailboxState): void {
    const { stage } = this;
    const known = recipient.inboxById.get(id)?.at(-1);
    if (status) stage.count(`final ${status.final}`, id);
    if (!known && this.storyOf(id).received) stage.violate(`lost: the recipient of ${id} had it and has it no more`);
    if (!status && this.isStored(id)) stage.violate(`untrue: ${id} is stored and its sender has no record of it`);
    if (known?.seen && !this.isRead(id)) stage.violate(`untrue: ${id} is not "seen"`);
    if (stage.hasModels && known?.final === "delivered" && !this.isRead(id))
      stage.violate(`lost: ${id} is delivered and the working model never had it`);
    // A sender that took its mail back unread has a proof that the recipient lacks.
    const knowsBetter = known?.final === "unknown" && status?.final === "expired";
    // A refused id may have been used again.
    if (known && known.final !== "refused" && !knowsBetter && status?.final !== known.final)
      stage.violate(`untrue: ${id} is ${known.final} at its recipient and ${status?.final} at its sender`);
  }

  private arrived(attempt: Attempt): void {
    const { stage } = this;
    const { id, from, to, number, denied } = attempt;
    if (this.isStored(id)) stage.violate(`twice: ${id} is stored again`);
    if (denied) stage.violate(`untrue: ${id} is stored after its sender was told "${denied}"`);
    attempt.stored = true;
    const latest = this.latestStored.get(from + to);
    if (latest && latest.number > number) stage.violate(`order: ${id} is stored after ${latest.id}`);
    if (!this.storyOf(id).userReordered) this.latestStored.set(from + to, attempt);
  }

  private notice(text: string): void {
    this.stage.count("notice");
    const [, id, final] = /Your message (\S+) .* was not delivered \((\w+)/.exec(text) ?? [];
    if (!id || !final) return;
    // A refused id may be used again, and a notice does not say which use it means.
    const { attempts } = this.storyOf(id);
    for (const attempt of final === "refused" ? attempts.slice(0, 1) : attempts) this.deny(attempt, final);
  }

  private deny(attempt: Attempt, word: string): void {
    attempt.denied = word;
    if (attempt.stored) this.stage.violate(`untrue: ${attempt.id} is stored and its sender is told "${word}"`);
  }

  private attemptIn(text: string): Attempt | undefined {
    return this.attempts[Number(/<(\d+)>/.exec(text)?.[1])];
  }

  private isRead(id: string): boolean {
    return this.storyOf(id).attempts.some(({ read }) => read);
  }

  private isStored(id: string): boolean {
    return this.storyOf(id).attempts.some(({ stored }) => stored);
  }

  private storyOf(id: string): Story {
    const story = this.stories.get(id) ?? { attempts: [] };
    this.stories.set(id, story);
    return story;
  }
}
