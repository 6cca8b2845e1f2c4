import type { Member } from "../mesh/member.js";
import { oneLine } from "../mesh/plain-text.js";
import { atMost, pause } from "../mesh/ports.js";
import { Job, type Order } from "./job.js";
import { lastLines } from "./output-text.js";

const MAX_RUNNING = 32;
const MAX_PYTHONS = 8;
const KEPT_FINISHED = 32;
const LAST_LINES = 20;
const LAST_BYTES = 2000;
const RETRY_MS = 20_000;
const PARTING_MS = 1000;

interface Owner {
  member: Member;
  jobs: Map<string, Job>;
}

const nameOf = ({ id, order }: Job): string => `Job ${id} (${order.tool}: ${oneLine(order.title, 80)})`;

/** The jobs of one host, by the session that owns them. */
export class JobTable {
  readonly #owners = new Map<string, Owner>();
  #isClosed = false;

  /** `report` must not throw. */
  constructor(
    private readonly spoolFolder: string,
    private readonly report: (problem: string) => void,
  ) {}

  list(session: string): Job[] {
    return [...(this.#owners.get(session)?.jobs.values() ?? [])];
  }

  /** Another session's job is as unknown as one that never was. */
  find(session: string, id: string): Job {
    const job = this.#owners.get(session)?.jobs.get(id);
    if (job) return job;
    throw new Error(
      `this session has no job ${JSON.stringify(id.slice(0, 64))}. A job belongs to the session that started it, and does not outlast a restart. job_output with no task_id lists yours.`,
    );
  }

  /** Starts a job, with `first` as the call that attends it from its first moment. */
  async start<T>(session: string, member: Member, order: Order, first: (job: Job) => Promise<T>): Promise<T> {
    const job = new Job(order, this.spoolFolder);
    const owner = this.#owners.get(session) ?? { member, jobs: new Map<string, Job>() };
    return job.attend(async () => {
      try {
        this.checkRoom(session, order);
        this.#owners.set(session, owner);
        owner.jobs.set(job.id, job);
        await job.start();
      } catch (error) {
        owner.jobs.delete(job.id);
        await job.discard();
        throw error;
      }
      job.onUntoldEnd = () => void this.announce(owner, job);
      this.forgetOld(owner);
      return first(job);
    });
  }

  /** Never rejects. */
  async endSession(session: string): Promise<void> {
    const jobs = this.list(session);
    this.#owners.get(session)?.jobs.clear();
    this.#owners.delete(session);
    await Promise.all(jobs.map((job) => job.discard()));
  }

  /** Sessions outlive their host, so each is told what it loses, without being woken. Never rejects. */
  async close(): Promise<void> {
    this.#isClosed = true;
    const notes = [...this.#owners.values()].flatMap(({ member, jobs }) =>
      [...jobs.values()]
        .filter((job) => job.isRunning)
        .map((job) => `${nameOf(job)} was killed, because its host stopped or loaded its plugins again.`)
        .map((text) => member.send({ toSelf: true, text, wake: false })),
    );
    const ends = [...this.#owners.keys()].map((session) => this.endSession(session));
    await Promise.all([atMost(PARTING_MS, Promise.all(notes)), ...ends]);
  }

  private checkRoom(session: string, { tool }: Order): void {
    if (this.#isClosed) throw new Error("the host is shutting down, and nothing ran.");
    const wayOut = "Wait for one to end, or kill one with job_output.";
    if (this.list(session).filter((job) => job.isRunning).length >= MAX_RUNNING)
      throw new Error(`this session already runs ${MAX_RUNNING} jobs. ${wayOut}`);
    const all = [...this.#owners.keys()].flatMap((owner) => this.list(owner));
    if (tool === "Python" && all.filter((job) => job.isRunning && job.order.tool === tool).length >= MAX_PYTHONS)
      throw new Error(`${MAX_PYTHONS} Python jobs already run here. ${wayOut}`);
  }

  /** A job whose children live on stays, so that they can still be killed. */
  private forgetOld({ jobs }: Owner): void {
    const finished = [...jobs.values()].filter((job) => job.isGone && !job.isRunning);
    for (const job of finished.sort((a, b) => (a.endedAt ?? 0) - (b.endedAt ?? 0)).slice(0, -KEPT_FINISHED)) {
      jobs.delete(job.id);
      void job.discard();
    }
  }

  /** The message's id makes a repeat harmless. */
  private async announce({ member, jobs }: Owner, job: Job): Promise<void> {
    const head = `${nameOf(job)} exited with code ${job.report.exit_code}.`;
    const lines = await lastLines(job.spool, LAST_LINES, LAST_BYTES).catch(() => "");
    let text = lines ? `${head} Its last lines:\n${lines}` : head;
    while (jobs.has(job.id)) {
      const { status, detail } = await member.send({ toSelf: true, id: `${job.id}.end`, text });
      if (status === "full") await pause(RETRY_MS);
      else if (status !== "error" && status !== "refused") return;
      // The user's limit on a message may leave no room for the lines.
      else if (text !== head) text = head;
      else return this.report(`the end of ${job.id} cannot be told to its session: ${detail}`);
    }
  }
}
