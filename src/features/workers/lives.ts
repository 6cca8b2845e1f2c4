/** Keeps each worker's life cycle, and carries out what its rules decide. */

import { relative } from "node:path";
import type { FeatureEnv, Sessions } from "../../api/feature.js";
import { newMessageId } from "../../mesh/send-request.js";
import type { Session } from "../../sessions/session.js";
import { ignore } from "../../util/errors.js";
import { getProcessSlot } from "../../util/process-slot.js";
import {
  advance,
  describeLife,
  isWaiting,
  type Life,
  type LifeEvent,
  NOT_LANDED,
  type Outcome,
  owesReport,
  type Stop,
} from "./life.js";
import { formatReport, formatUsage, tellParent } from "./report.js";
import { loadReportCode } from "./report-code.js";
import { landingOrders } from "./shared.js";
import { readAnswer, type WorkerTurn } from "./turn.js";

interface WorkerRecord {
  life: Life;
  directory: string;
  /** Its latest turn that is over. */
  last?: WorkerTurn;
  /** When its previous report was written. */
  reportedAt: number;
  /** The id of a report that is decided on and not sent yet. */
  sending?: string;
  /** What it has changed with edit tools since its last outcome. */
  edited: Set<string>;
}

/** What a report says besides the facts that can be looked up. */
interface Details {
  turn?: WorkerTurn;
  landing?: string;
  /** What the worker answered before its work went back to it. */
  firstAnswer?: string;
}

/** By the worker's session id. They outlast a reload. */
export const records = getProcessSlot("worker lives", () => new Map<string, WorkerRecord>());

export class Lives {
  constructor(
    private readonly env: FeatureEnv,
    private readonly sessions: Sessions,
  ) {}

  /** Returns the worker's record, and makes one with `life` if there is none. */
  open(sessionId: string, life: Life = {}): WorkerRecord {
    const record = records.get(sessionId) ?? { life, directory: this.env.directory, reportedAt: 0, edited: new Set() };
    records.set(sessionId, record);
    return record;
  }

  noteEdit(sessionId: string, paths: readonly string[]): void {
    const id = this.sessions.lineage.listAncestors(sessionId).find((one) => records.has(one));
    for (const path of paths) records.get(id ?? "")?.edited.add(relative(this.env.directory, path));
  }

  /** After a restart, only the worker's status remembers a landing that gave up. */
  noteLanding(worker: Session): void {
    if (records.has(worker.info.id)) this.notify(worker, { type: "landed" });
    else if (worker.status.worker?.need === NOT_LANDED)
      worker.updateStatus({ worker: { state: "finished", since: Date.now() } });
  }

  /** For an event that nobody waits on. */
  notify(worker: Session, event: LifeEvent): void {
    void this.env.guard("a worker cannot report", () => this.apply(worker, event));
  }

  /** The state changes at once. Resolves when all that follows from that is done, and rejects if the parent is not told. */
  async apply(worker: Session, event: LifeEvent, details: Details = {}): Promise<void> {
    const record = this.open(worker.info.id);
    const before = record.life;
    const { turn } = details;
    // A turn keeps its step, so that the next instance of the plugin can send a report that this one could not.
    const step = turn?.step ?? advance(before, event);
    if (!turn?.step) record.life = step.life;
    if (turn) [turn.step, record.last] = [step, turn];
    const { report, notice, frees } = step;
    const id = turn?.id ?? (owesReport(before) ? before.turn : undefined) ?? newMessageId();
    if (report) record.sending = id;
    if (!frees) this.publish(worker);
    const freed = frees ? await this.free(worker) : [];
    if (notice) await this.tell(worker, { id: `${id}.${event.type}`, text: `Your worker ${notice}.` });
    if (!report) return;
    await this.report(worker, id, report, freed, details);
    if (record.sending === id) record.sending = undefined;
    this.publish(worker);
  }

  /** For a worker that this process has not met. If its last one ended while a report was owed, `end` is reported. */
  async recover(worker: Session, end: LifeEvent = { type: "hostDied" }): Promise<void> {
    const { worker: status } = worker.status;
    if (!status?.report) return;
    const release = worker.turn.holdWakes("its parent is being told that it was cut off");
    try {
      const sent = await worker.localPeer.status(status.report).catch(ignore("the report was never sent"));
      if (records.has(worker.info.id)) return;
      if (sent) return worker.updateStatus({ worker: { ...status, report: undefined } });
      this.open(worker.info.id, { turn: status.report });
      await this.apply(worker, end);
    } finally {
      release();
    }
  }

  /** For a worker that can never run again. Sends the report that it owes, and frees what it holds. */
  async end(worker: Session, stop: Stop): Promise<void> {
    const stopped: LifeEvent = { type: "stopped", stop };
    try {
      await this.recover(worker, stopped);
      await this.apply(worker, stopped);
    } finally {
      records.delete(worker.info.id);
    }
  }

  publish(worker: Session): void {
    const record = records.get(worker.info.id);
    if (!record?.life.turn && !record?.life.outcome && !record?.life.isQueued) return;
    const { life, sending } = record;
    const before = worker.status.worker;
    const shown = describeLife(life);
    const since = before?.state === shown.state ? before.since : Date.now();
    const now = { ...shown, since, report: owesReport(life) ? life.turn : sending };
    if (JSON.stringify(now) !== JSON.stringify(before)) worker.updateStatus({ worker: now });
  }

  /** No turn may begin meanwhile, or it would lose what it takes. The state is shown once it is true. */
  private async free(worker: Session): Promise<string[]> {
    const release = worker.turn.holdWakes("its todos and files are being freed");
    try {
      return await (await loadReportCode()).holdings.freeHoldings(this.env, worker);
    } finally {
      this.publish(worker);
      release();
    }
  }

  private async report(
    worker: Session,
    id: string,
    outcome: Outcome,
    freed: string[],
    details: Details,
  ): Promise<void> {
    const record = this.open(worker.info.id);
    const code = await loadReportCode();
    const [{ describeHoldings }, { describeCommits, formatFiles }] = [code.holdings, code.changes];
    const tree = (await this.sessions.manager()).isInWorktree ? code.worktree : undefined;
    const { directory } = this.env;
    const now = Date.now();
    const [place, commits, holdings] = await Promise.all([
      tree?.describeWorktree(directory),
      tree && describeCommits(directory).catch(ignore("`place` says that the worktree cannot be read")),
      describeHoldings(worker, record.reportedAt).catch(ignore("the tools that use the board report its fault")),
    ]);
    const edits = !tree && record.edited.size > 0 ? `${formatFiles([...record.edited].sort())}.` : undefined;
    const waits = isWaiting(outcome);
    const turn = details.turn ?? (record.last?.id === id ? record.last : undefined);
    const text = formatReport(outcome, {
      place,
      landing:
        details.landing ?? (landingOrders.has(worker.info.id) ? undefined : await tree?.describeLostOrder(directory)),
      facts: [commits, edits, holdings?.completed, ...freed, holdings?.held, formatUsage(worker.status.usage)],
      words: [details.firstAnswer, turn && readAnswer(turn)].filter(Boolean).join("\n\n"),
    });
    const replyTo = worker.parentsQuestion;
    worker.parentsQuestion = undefined;
    // That a worker waits is worth a turn of the parent's only together with other news.
    const wake = !waits || Boolean(replyTo ?? holdings?.completed ?? record.life.unlanded);
    await this.tell(worker, { id: waits ? `${id}.waits` : id, text, replyTo, wake });
    record.reportedAt = now;
    if (!waits) record.edited.clear();
  }

  private async tell(worker: Session, message: Parameters<typeof tellParent>[1]): Promise<void> {
    try {
      await tellParent(worker, message, this.env.options.maxMessageBytes);
    } catch (error) {
      // Deleting a session deletes its workers too, and then nobody is left to tell.
      if (await this.sessions.host.describe(worker.info.parent ?? "")) throw error;
    }
  }
}
