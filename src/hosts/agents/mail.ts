/** Which of a worker's mail its CLI has been given in this turn, and which its model has seen. */
import { z } from "zod";
import { toTranscriptKey, toTranscriptMessage } from "../../delivery/consumer.js";
import type { Incoming } from "../../mailbox/state.js";
import type { Session } from "../../sessions/session.js";
import { ignore } from "../../util/errors.js";
import type { WorkerRecord } from "./record.js";
import { SessionFile } from "./session-file.js";

const REMINDER = "[peermesh notice, not from the user] Mail is above, and has not been answered.";

/** A line of a CLI's session file. Gemini CLI takes back a prompt whose request has failed with `$rewindTo`. */
const entry = z.object({ id: z.string().optional(), $rewindTo: z.string().optional() }).catch({});

export class WorkerMail {
  private readonly handed = new Set<string>();

  constructor(
    private readonly session: Session,
    private readonly record: WorkerRecord,
  ) {}

  /** Whether mail that asks for a turn has not been handed over. */
  get isDue(): boolean {
    return this.listPending().some(({ wake }) => wake);
  }

  /** The parts of a prompt. Mail that a broken run has left in the CLI's conversation is not repeated. */
  async takeForPrompt(): Promise<string[]> {
    const stored = await this.findStored().catch(ignore("without the CLI's file, repeating is safer than losing"));
    for (const key of stored ?? []) this.handed.add(key);
    return [...(stored?.length ? [REMINDER] : []), ...this.take(() => true)];
  }

  /** Takes mail in order, for as long as all of it `fits`. */
  take(fits: (texts: string[]) => boolean): string[] {
    const texts: string[] = [];
    for (const message of this.listPending()) {
      const { key, forModel } = toTranscriptMessage(this.session.id, message);
      if (!fits([...texts, forModel])) break;
      texts.push(forModel);
      this.handed.add(key);
    }
    const unseen = this.session.requestMail.unseen().map((message) => this.toKey(message));
    this.record.handed = unseen.filter((key) => this.handed.has(key));
    return texts;
  }

  /** The model answers a request that holds all that was handed over. */
  markSeen(): void {
    this.noteRequest();
    this.session.answered();
  }

  private noteRequest(): void {
    this.session.requested({ transcriptKeys: [...this.handed], isCompacted: false, messages: [] });
  }

  /** It leaves out replies that were the result of a tool. */
  private listPending(): Incoming[] {
    const { requestMail } = this.session;
    this.noteRequest();
    return requestMail.unseen().filter((message) => !requestMail.inRequest.has(this.toKey(message)));
  }

  private async findStored(): Promise<string[]> {
    const { conversation, handed } = this.record;
    const doubtful = this.listPending().filter((message) => handed.includes(this.toKey(message)));
    if (!conversation?.file || doubtful.length === 0) return [];
    const texts = doubtful.map((message) => toTranscriptMessage(this.session.id, message));
    const entries: { id?: string; keys: string[] }[] = [];
    await new SessionFile((line) => {
      const { id, $rewindTo } = entry.parse(line);
      if ($rewindTo)
        entries.length = Math.max(
          entries.findIndex((one) => one.id === $rewindTo),
          0,
        );
      const json = JSON.stringify(line);
      const readings = [json, json.replaceAll("\\\\@", "@")];
      const found = texts.filter(({ forModel }) =>
        readings.some((one) => one.includes(JSON.stringify(forModel).slice(1, -1))),
      );
      entries.push({ id, keys: found.map(({ key }) => key) });
    }).readOn(conversation.file);
    return entries.flatMap(({ keys }) => keys);
  }

  private toKey(message: Incoming): string {
    return toTranscriptKey(this.session.id, message);
  }
}
