import type { Usage } from "../../../registry/status.js";
import { Serial } from "../../../util/async.js";
import { addUp, type Spending, type StatusPort } from "./port.js";

/** Reads what a session and its subagents have used. It counts nothing itself, so a missed event loses nothing. */
export class UsageMeter {
  private totals = new Map<string, Spending>();
  /** An older read must not overwrite a newer one. */
  private readonly reads = new Serial();

  constructor(
    private readonly sessionId: string,
    private readonly port: StatusPort,
    private readonly isWorker: (sessionId: string) => Promise<boolean>,
  ) {}

  /** As of the latest read. */
  get subagents(): string[] {
    return [...this.totals.keys()].filter((id) => id !== this.sessionId);
  }

  /** With `changed`, the other sessions are not read again. A session that is deleted keeps its last figures. */
  read(changed?: string): Promise<Usage | undefined> {
    return this.reads.run(async () => {
      const isKnown = changed !== undefined && this.totals.has(changed);
      const latest = await this.port.readSpending(isKnown ? changed : this.sessionId);
      if (latest && isKnown) this.totals.set(changed, latest);
      else if (latest) this.totals = new Map((await this.readTree(latest)).map((one) => [one.id, one]));
      return addUp(this.totals.values());
    });
  }

  private async readTree(top: Spending): Promise<Spending[]> {
    const tree = [top];
    for (const child of await this.port.listChildren(top.id))
      if (this.totals.has(child.id) || !(await this.isWorker(child.id))) tree.push(...(await this.readTree(child)));
    return tree;
  }
}
