import type { Post } from "../../src/mesh/envelope.js";
import type { Transcript } from "../../src/mesh/host.js";
import type { SimProcess } from "./process.js";
import type { Stage } from "./stage.js";

/** One session's transcript. It is durable, and it keeps a post twice if it is given it twice. */
export class SimHost {
  inUndo = false;
  private readonly keys: string[] = [];

  constructor(
    private readonly stage: Stage,
    private readonly onStored: (post: Post) => void,
  ) {}

  portOf(process: SimProcess): Transcript {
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
        const found = this.keys.includes(key);
        stage.count(found ? "look found it" : "look found nothing", process.name);
        return found;
      },
      store: async (post, bind) => {
        await step();
        if (this.inUndo) return "in undo";
        await bind();
        await step();
        this.keys.push(post.key);
        this.onStored(post);
        await step();
        return "stored";
      },
      wake: async () => {},
    };
  }
}
