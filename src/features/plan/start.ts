import type { Lodger } from "../../hosts/opencode/lodger.js";
import { PLAN_OPENING } from "../../hosts/opencode/tui/protocol.js";
import type { PlanHost } from "./planner.js";
import type { Plans } from "./plans.js";

const doors = new WeakMap<object, PlanDoor>();

/** The way to a directory's plans, for the host's command and for terminals. Nothing loads before the first /plan. */
export class PlanDoor {
  private loading: Promise<Plans> | undefined;
  private plans: Plans | undefined;

  private constructor(private readonly load: () => Promise<Plans>) {}

  /** Undefined without the toolset `team`. */
  static open(lodger: Lodger, directory: string, host: PlanHost): PlanDoor | undefined {
    if (!lodger.options.toolsets.includes("team")) return undefined;
    const door = new PlanDoor(async () => {
      const { Plans } = await import("./plans.js");
      return new Plans(host, directory, () => lodger.current?.onChange?.());
    });
    doors.set(lodger, door);
    return door;
  }

  static of(lodger: object): PlanDoor | undefined {
    return doors.get(lodger);
  }

  findDraft(sessionId: string): ReturnType<Plans["findDraft"]> {
    return this.plans?.findDraft(sessionId);
  }

  async command(sessionId: string, words: string): Promise<string> {
    if (words.trim() === PLAN_OPENING) return "This session was opened for a plan.";
    this.loading ??= this.load();
    this.plans = await this.loading;
    return this.plans.command(sessionId, words);
  }
}
