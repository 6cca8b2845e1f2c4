import type { RequestMail } from "../../src/sessions/turn.js";
import { Coalesced } from "../../src/util/async.js";
import type { Checks } from "./checks.js";
import type { SimHost } from "./host.js";
import type { SimProcess } from "./process.js";
import type { Stage } from "./stage.js";

/** A host's steps in one process: requests of the working model, and compactions between them. */
export class SimModel {
  private readonly steps = new Coalesced(() => this.run());

  constructor(
    private readonly host: SimHost,
    private readonly mail: RequestMail,
    private readonly process: SimProcess,
    private readonly stage: Stage,
    private readonly checks: Checks,
  ) {}

  wake(): void {
    if (this.stage.hasModels) void this.steps.request();
  }

  private async run(): Promise<void> {
    while (this.mail.unseen().length > 0) {
      await this.pause(300);
      await (this.stage.strikes("contextFull") ? this.compact() : this.request());
    }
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
  private async request(): Promise<void> {
    const [posts, { isCompacted }] = [this.host.context(), this.host];
    await this.pause(30);
    const messages = posts.map(({ forModel }) => forModel);
    const added = this.mail.requested({ transcriptKeys: posts.map(({ key }) => key), isCompacted, messages });
    if (added.length > 0) this.stage.count("mail restored", this.process.name);
    await this.pause(100);
    if (this.stage.strikes("hostFails")) return this.stage.count("request failed", this.process.name);
    this.checks.answered([...added, ...posts]);
    this.mail.answered();
  }

  private pause(longestMs: number): Promise<void> {
    return this.process.pause(this.stage.random.spread(0.1, longestMs));
  }
}
