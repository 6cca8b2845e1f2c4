/** Follows the workers that have ended their turn to wait, so that none waits for something that cannot come. */

import type { FeatureEnv } from "../../api/feature.js";
import { StateFolder } from "../../project/state-folder.js";
import type { Session } from "../../sessions/session.js";
import { FolderWatch } from "../../storage/folder-watch.js";
import { Coalesced } from "../../util/async.js";
import { ignore } from "../../util/errors.js";
import { formatFailure, type Wait } from "./life.js";
import { type Lives, records } from "./lives.js";
import { loadReportCode } from "./report-code.js";

const JOB_LOST = "the job that it waited for was killed when its host unloaded the plugin or its session";

/** A job also counts while the message about its end is unread, because that starts another turn. */
export function findJobWait(env: FeatureEnv, worker: Session): Wait | undefined {
  const running = env.listBackground(worker.info.id);
  if (running.length > 0) return { on: "job", cause: running.join(", ") };
  const isUnread = worker.requestMail.unseen().some(({ from, wake }) => wake && from === worker.id);
  return isUnread ? { on: "job", cause: "a turn in which to read the result of its job" } : undefined;
}

export class Waits {
  private readonly workers = new Set<Session>();
  private board: FolderWatch | undefined;
  private isClosed = false;
  private readonly check = new Coalesced(() =>
    this.env.guard("a worker that waits cannot be followed", async () => {
      for (const worker of this.workers) await this.checkTodo(worker);
      if (this.workers.size > 0) return;
      this.board?.close();
      this.board = undefined;
    }),
  );

  constructor(
    private readonly env: FeatureEnv,
    private readonly lives: Lives,
  ) {}

  /** Does nothing for a worker that does not wait for a todo. */
  async followTodo(worker: Session): Promise<void> {
    if (records.get(worker.info.id)?.life.outcome?.state !== "waiting for todo") return;
    const { path } = await StateFolder.of(worker.localPeer.project);
    if (this.isClosed) return;
    this.workers.add(worker);
    this.board ??= new FolderWatch(() => void this.check.request(), this.env.report);
    this.board.add(path);
    void this.check.request();
  }

  /** For a worker that is back on the mesh. Its jobs have ended meanwhile. */
  async resume(worker: Session): Promise<void> {
    await this.failIfNoJob(worker, JOB_LOST);
    await this.followTodo(worker);
  }

  /** Fails a worker that waits for a job, if none is left that will wake it. */
  async failIfNoJob(worker: Session, cause: string): Promise<void> {
    const waitsForJob = records.get(worker.info.id)?.life.outcome?.state === "waiting for job";
    if (!waitsForJob || findJobWait(this.env, worker)) return;
    await this.lives.apply(worker, { type: "waitEnded", ending: { failure: formatFailure(cause) } });
  }

  close(): void {
    this.isClosed = true;
    this.workers.clear();
    this.board?.close();
  }

  private async checkTodo(worker: Session): Promise<void> {
    const { findTodoWait } = (await loadReportCode()).holdings;
    const wait = await findTodoWait(worker, 0).then(Boolean, ignore("the next change to the board is read again"));
    const { life, last } = records.get(worker.info.id) ?? {};
    const isWaiting = life?.outcome?.state === "waiting for todo" && worker.handle.mailbox !== undefined;
    if (isWaiting && wait !== false) return;
    this.workers.delete(worker);
    if (isWaiting) await this.lives.apply(worker, { type: "waitEnded", ending: last ?? {} });
  }
}
