import { waitAtMost } from "../util/async.js";

/** After this long a tool goes on without the features that have not answered. */
const HOOK_WAIT_MS = 2000;
/** Before a command, a feature may have to hash a large working tree. */
const COMMAND_WAIT_MS = 10_000;

export interface Edit {
  sessionId: string;
  /** Absolute, and otherwise as the model spelled them. A move has both its ends here. */
  paths: string[];
}

export interface ShellCommand {
  sessionId: string;
  command: string;
  /** Absolute. */
  cwd: string;
}

/** Returns notes for the tool's result. A command that timed out, was aborted or went to the background has no code. */
export type AfterCommand = (exitCode: number | undefined) => Promise<string[]>;

/** How a feature follows the edits and commands of any tool. If a hook fails, that is reported and the tool goes on. */
export interface ToolObserver {
  /** Called before each of the host's tool calls. */
  beforeTool?(sessionId: string, tool: string): Promise<void>;
  /** To stop the edit, return the reason. The model reads it. */
  beforeEdit?(edit: Edit): Promise<string | undefined>;
  /** Called after an edit that succeeded. Returns notes for the tool's result. */
  afterEdit?(edit: Edit): Promise<string[]>;
  /** The function that it returns is called when the command's tool returns. */
  beforeCommand?(command: ShellCommand): Promise<AfterCommand | undefined>;
  /** Variables for the session's shell. Must not throw. */
  shellEnv?(sessionId: string): Record<string, string>;
}

/** Calls one hook in all features, with a time limit. Only `beforeTool` can reject. */
export class ToolHooks {
  constructor(
    private readonly observers: readonly ToolObserver[],
    private readonly guard: (what: string, work: () => unknown) => Promise<void>,
  ) {}

  /** `paths` are the files that the tool will edit. Rejects with the reason if a feature stops that edit. */
  async beforeTool(sessionId: string, tool: string, paths: string[]): Promise<void> {
    const [refusal] = await this.gather("an edit went ahead unchecked", this.observers, async (observer) => {
      await observer.beforeTool?.(sessionId, tool);
      return paths.length > 0 ? observer.beforeEdit?.({ sessionId, paths }) : undefined;
    });
    if (refusal) throw new Error(refusal);
  }

  afterEdit(edit: Edit): Promise<string[]> {
    return this.gather("an edit cannot be followed", this.observers, async (observer) => observer.afterEdit?.(edit));
  }

  async beforeCommand(command: ShellCommand): Promise<AfterCommand> {
    const ask = async (observer: ToolObserver): Promise<AfterCommand | undefined> => observer.beforeCommand?.(command);
    const afters = await this.gather("a command went ahead unobserved", this.observers, ask, COMMAND_WAIT_MS);
    return (code) => this.gather("a command cannot be followed", afters, (after) => after(code), COMMAND_WAIT_MS);
  }

  shellEnv(sessionId: string): Record<string, string> {
    return Object.assign({}, ...this.observers.map((observer) => observer.shellEnv?.(sessionId)));
  }

  /** Returns the answers that came in time. */
  private async gather<Asked, Answer>(
    fault: string,
    all: readonly Asked[],
    ask: (one: Asked) => Promise<Answer | Answer[] | undefined>,
    waitMs = HOOK_WAIT_MS,
  ): Promise<Answer[]> {
    const answers: Answer[][] = [];
    let waiting = all.length;
    const asked = all.map(async (one, index) => {
      await this.guard(fault, async () => {
        const answer = (await ask(one)) ?? [];
        answers[index] = Array.isArray(answer) ? answer : [answer];
      });
      waiting--;
    });
    await waitAtMost(waitMs, Promise.all(asked));
    if (waiting > 0) await this.guard(fault, () => Promise.reject(new Error(`no answer came in ${waitMs} ms.`)));
    return answers.flat();
  }
}
