import type { ToolContext } from "../../api/tool-context.js";
import type { JobTable } from "./table.js";

/** A host's jobs. Nothing of the runner is loaded before the first is asked for. */
export class Jobs {
  #table: Promise<JobTable> | undefined;
  #isClosed = false;

  constructor(
    private readonly spoolFolder: string,
    private readonly report: (problem: string) => void,
  ) {}

  async table(): Promise<JobTable> {
    if (this.#isClosed) throw new Error("the host is shutting down, and its jobs have ended.");
    this.#table ??= import("./table.js").then(({ JobTable }) => new JobTable(this.spoolFolder, this.report));
    return this.#table;
  }

  /** Nothing if no job tool has been called. */
  tableIfUsed(): Promise<JobTable> | undefined {
    return this.#table;
  }

  endSession(sessionId: string): void {
    this.#table?.then((table) => table.endSession(sessionId)).catch(() => {});
  }

  /** Never rejects. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#table?.then((table) => table.close()).catch(() => {});
  }
}

/** What the host does around a command of its own shell tool. */
export interface ShellCustoms {
  shellEnv(sessionId: string): Record<string, string>;
  /** Call what it gives with the exit code, if the command ended in the call, for notes to the model. Neither rejects. */
  observe(command: { sessionId: string; command: string; cwd: string }): Promise<(code?: number) => Promise<string[]>>;
}

export interface JobContext extends ToolContext {
  jobs?: Jobs;
  shell?: ShellCustoms;
  /** Whether the session is a subagent, which returns to a caller. Known once `member` has resolved. */
  isSubagent?(): boolean;
}
