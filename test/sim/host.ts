import type { Transcript, TranscriptMessage } from "../../src/delivery/consumer.js";
import type { SimProcess } from "./process.js";
import type { Stage } from "./stage.js";

/** One session's transcript. It is durable, and it keeps a post twice if it is given it twice. */
export class SimHost {
  inUndo = false;
  isCompacted = false;
  private readonly posts: TranscriptMessage[] = [];
  /** How many of the posts a summary has replaced. */
  private summarised = 0;

  constructor(
    private readonly stage: Stage,
    private readonly onStored: (post: TranscriptMessage) => void,
  ) {}

  /** How many posts it has ever stored. */
  get length(): number {
    return this.posts.length;
  }

  /** The posts that go into a request. */
  context(): TranscriptMessage[] {
    return this.posts.slice(this.summarised);
  }

  /** Replaces the oldest posts of the context with a summary, which quotes none of them. */
  compact(count: number): void {
    this.summarised = Math.min(this.summarised + count, this.posts.length);
    this.isCompacted = true;
  }

  createPort(process: SimProcess): Transcript {
    const { stage } = this;
    const step = async (): Promise<void> => {
      await process.pause(stage.random.spread(0.1, 30));
      if (!stage.strikes("hostFails")) return;
      stage.count("host failed", process.name);
      throw new Error("the host failed");
    };
    return {
      has: async (key) => {
        await step();
        const found = this.posts.some((post) => post.key === key);
        stage.count(found ? "look found it" : "look found nothing", process.name);
        return found;
      },
      store: async (post, bind) => {
        await step();
        if (this.inUndo) return "in undo";
        await bind();
        await step();
        this.posts.push(post);
        this.onStored(post);
        await step();
        return "stored";
      },
      wake: async () => {},
    };
  }
}
