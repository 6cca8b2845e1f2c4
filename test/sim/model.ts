import type { RequestMail } from "../../src/sessions/request-mail.js";
import { Turn } from "../../src/sessions/turn.js";
import { Coalesced } from "../../src/util/async.js";
import type { Checks } from "./checks.js";
import type { SimHost } from "./host.js";
import type { SimProcess } from "./process.js";
import type { Stage } from "./stage.js";

/**
 * A host's turns in one process: requests of the working model, and compactions between them. Mail that asks for a turn
 * gets one only from the product's wake, so mail that is stranded stays unseen.
 */
export class SimModel {
  readonly turn: Turn;
  private readonly turns = new Coalesced(() => this.runTurn());
  /** Mail that was marked as seen. A failed write may take that back. */
  private readonly marked = new Set<string>();
  /** How many posts the host had when it put the last answered request together. */
  private answeredPosts = 0;
  private isPromptDue = false;

  constructor(
    private readonly host: SimHost,
    private readonly mail: RequestMail,
    private readonly process: SimProcess,
    private readonly stage: Stage,
    private readonly checks: Checks,
    onChange: () => void,
  ) {
    this.turn = new Turn({
      clock: process,
      unread: () => (stage.hasModels ? mail.unseen().flatMap(({ wake, key }) => (wake ? key : [])) : []),
      cancelWake: () => {},
      wake: (_, again) => void this.wake(again),
      onChange,
      onEnd: () => {},
    });
  }

  /** Sooner or later a person prompts a session whose unseen mail is owed no turn. */
  promptIfNeeded(): void {
    const isNeeded = (): boolean => this.mail.unseen().some(({ wake, key }) => !wake || this.marked.has(key));
    if (!this.stage.hasModels || this.isPromptDue || !isNeeded()) return;
    this.isPromptDue = true;
    void this.pause(3000).then(async () => {
      this.stage.count("prompt", this.process.name);
      this.turn.prompted("person");
      await this.turns.request();
      this.isPromptDue = false;
      this.promptIfNeeded();
    });
  }

  private async wake(again: boolean): Promise<void> {
    this.stage.count("wake", this.process.name);
    await this.pause(30);
    if (this.host.inUndo) return;
    if (!again && this.stage.strikes("hostFails")) return this.stage.count("wake lost", this.process.name);
    await this.turns.request();
  }

  /** The host goes on while its transcript has something new, but does not look again as the turn ends. */
  private async runTurn(): Promise<void> {
    this.turn.started();
    for (;;) {
      await this.pause(300);
      if (this.stage.strikes("contextFull")) await this.compact();
      else if (await this.request()) {
        if (this.answeredPosts === this.host.length) break;
        this.stage.count("turn extended", this.process.name);
      }
    }
    await this.pause(30);
    this.turn.ended();
  }

  private async compact(): Promise<void> {
    const summarised = this.stage.random.below(this.host.context().length + 1);
    await this.pause(10);
    this.mail.compacting();
    await this.pause(100);
    this.host.compact(summarised);
    this.stage.count("conversation compacted", this.process.name);
  }

  /** Mail may be stored between the reading of the transcript and the plugin's look at the request. */
  private async request(): Promise<boolean> {
    const [posts, { isCompacted, length }] = [this.host.context(), this.host];
    await this.pause(30);
    const messages = posts.map(({ forModel }) => forModel);
    const added = this.mail.requested({ transcriptKeys: posts.map(({ key }) => key), isCompacted, messages });
    if (added.length > 0) this.stage.count("mail restored", this.process.name);
    await this.pause(100);
    if (this.stage.strikes("hostFails")) {
      this.stage.count("request failed", this.process.name);
      return false;
    }
    this.checks.answered([...added, ...posts]);
    for (const { key } of this.mail.answered()) this.marked.add(key);
    this.answeredPosts = length;
    return true;
  }

  private pause(longestMs: number): Promise<void> {
    return this.process.pause(this.stage.random.spread(0.1, longestMs));
  }
}
