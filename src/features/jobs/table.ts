import type { LocalPeer } from "../../mesh/peer.js";
import { pause, waitAtMost } from "../../util/async.js";
import { ignore } from "../../util/errors.js";
import { toOneLine } from "../../util/text.js";
import { Job, type JobSpec } from "./job.js";
import { describeSurvivors } from "./notes.js";
import { readLastLines } from "./output/excerpt.js";

const MAX_RUNNING = 32;
const MAX_PYTHONS = 8;
const KEPT_FINISHED = 32;
const LAST_LINES = 20;
const LAST_BYTES = 2000;
const RETRY_MS = 20_000;
const CLOSE_WAIT_MS = 1000;

/** A session that can have jobs. */
interface JobSession {
  session: string;
  localPeer: LocalPeer;
  /** Nobody reads what a subagent says after it has returned, so its jobs never wake it. */
  isSubagent: boolean;
}

interface Owner extends JobSession {
  jobs: Map<string, Job>;
}

const endMessageId = (job: Job): string => `${job.id}.end`;

const nameJob = ({ id, spec }: Job): string => `${id} (${spec.tool}: ${toOneLine(spec.title, 80)})`;

const describeJob = (job: Job): string => `Job ${nameJob(job)}`;

/** The jobs of one host, by the session that owns them. */
export class JobTable {
  readonly #owners = new Map<string, Owner>();
  /** Jobs whose end is sent as a message, because no tool result has reported it. */
  readonly #announced = new WeakSet<Job>();
  /** Those of them whose message is still on its way. */
  readonly #announcing = new WeakSet<Job>();
  #isClosed = false;

  /** `onUntold` is called when a session cannot be told of a job's end. It must not throw. */
  constructor(
    private readonly spoolFolder: string,
    private readonly onUntold: (session: string, problem: string) => void,
  ) {}

  /** A subagent that is resumed still sees the jobs that its caller has taken over. */
  list(session: string): Job[] {
    return [...this.#owners.values()].flatMap((owner) =>
      [...owner.jobs.values()].filter((job) => owner.session === session || job.startedBy === session),
    );
  }

  /** Another session's job gives the same error as a job that does not exist. */
  find(session: string, id: string): Job {
    const job = this.list(session).find((one) => one.id === id);
    if (job) return job;
    throw new Error(
      `this session has no job ${JSON.stringify(id.slice(0, 64))}. A job belongs to the session that started it, and does not outlast a restart. job_output with no task_id lists yours.`,
    );
  }

  /** Starts a job and runs `first`, the rest of the tool call, so that the call can report even an immediate end. */
  async start<T>(starter: JobSession, spec: JobSpec, first: (job: Job) => Promise<T>): Promise<T> {
    const job = new Job(spec, starter.session, this.spoolFolder);
    return job.runCall(async () => {
      try {
        this.checkLimits(starter.session, spec);
        this.assign(job, starter);
        await job.start();
      } catch (error) {
        for (const { jobs } of this.#owners.values()) jobs.delete(job.id);
        await job.discard();
        throw error;
      }
      this.forgetOld(starter.session);
      return first(job);
    });
  }

  /** Gives a subagent's jobs to its caller, which is also told of each end that the subagent has not read. */
  async handOver(subagent: string, caller: JobSession): Promise<void> {
    const former = this.#owners.get(subagent);
    if (!former) return;
    const moved = [...former.jobs.values()].map((job) => ({ job, owner: this.assign(job, caller) }));
    former.jobs.clear();
    this.#owners.delete(subagent);
    for (const { job, owner } of moved.filter(({ job }) => this.#announced.has(job))) {
      const sent = await former.localPeer.status(endMessageId(job)).catch(ignore("not sent yet, so it is unread"));
      if (sent?.seen) this.#announced.delete(job);
      else void this.announce(owner, job);
    }
  }

  /** Names the session's jobs whose end is yet to reach it. */
  listAwaited(session: string): string[] {
    return this.listOwned(session)
      .filter((job) => job.isRunning || this.#announcing.has(job))
      .map(nameJob);
  }

  /** Returns the names of the jobs that were running. Never rejects. */
  async endSession(session: string): Promise<string[]> {
    const jobs = this.listOwned(session);
    const running = jobs.filter((job) => job.isRunning).map(nameJob);
    this.#owners.get(session)?.jobs.clear();
    this.#owners.delete(session);
    await Promise.all(jobs.map((job) => job.discard()));
    return running;
  }

  /** Kills all jobs. Sessions outlive their host, so each is told, without being woken. Never rejects. */
  async close(): Promise<void> {
    this.#isClosed = true;
    const notes = [...this.#owners.values()].flatMap(({ localPeer, jobs }) =>
      [...jobs.values()].map(async (job) => {
        const { isRunning } = job;
        if (!isRunning && (await job.listSurvivors()).length === 0) return;
        const lost = isRunning ? describeJob(job) : `What ${describeJob(job)} left in the background`;
        const text = `${lost} was killed, because its host stopped or loaded its plugins again.`;
        await localPeer.send({ toSelf: true, text, wake: false });
      }),
    );
    const ends = [...this.#owners.keys()].map((session) => this.endSession(session));
    await Promise.all([waitAtMost(CLOSE_WAIT_MS, Promise.all(notes)), ...ends]);
  }

  private listOwned(session: string): Job[] {
    return [...(this.#owners.get(session)?.jobs.values() ?? [])];
  }

  private assign(job: Job, to: JobSession): Owner {
    const owner = this.#owners.get(to.session) ?? { ...to, jobs: new Map<string, Job>() };
    this.#owners.set(to.session, owner);
    owner.jobs.set(job.id, job);
    job.onUnreportedEnd = () => void this.announce(owner, job);
    return owner;
  }

  private checkLimits(session: string, { tool }: JobSpec): void {
    if (this.#isClosed) throw new Error("the host is shutting down, and nothing ran.");
    const advice = "Wait for one to end, or kill one with job_output.";
    if (this.list(session).filter((job) => job.isRunning).length >= MAX_RUNNING)
      throw new Error(`this session already runs ${MAX_RUNNING} jobs. ${advice}`);
    const all = [...this.#owners.keys()].flatMap((owner) => this.listOwned(owner));
    if (tool === "Python" && all.filter((job) => job.isRunning && job.spec.tool === tool).length >= MAX_PYTHONS)
      throw new Error(`${MAX_PYTHONS} Python jobs already run here. ${advice}`);
  }

  /** A job whose children live on stays, so that they can still be killed. */
  private forgetOld(session: string): void {
    const finished = this.listOwned(session).filter((job) => job.isGone && !job.isRunning);
    for (const job of finished.sort((a, b) => (a.endedAt ?? 0) - (b.endedAt ?? 0)).slice(0, -KEPT_FINISHED)) {
      this.#owners.get(session)?.jobs.delete(job.id);
      void job.discard();
    }
  }

  private async announce(owner: Owner, job: Job): Promise<void> {
    this.#announced.add(job);
    this.#announcing.add(job);
    const problem = await this.sendEnd(owner, job);
    this.#announcing.delete(job);
    if (problem) this.onUntold(owner.session, problem);
  }

  /** Tells the owner that the job has ended, or returns why it cannot. The fixed message id makes a repeat harmless. */
  private async sendEnd({ session, localPeer, isSubagent, jobs }: Owner, job: Job): Promise<string | undefined> {
    const origin = job.startedBy === session ? "" : ", which your subagent started,";
    const survivors = await describeSurvivors(job);
    const head = `${describeJob(job)}${origin} exited with code ${job.report.exit_code}.${survivors ? ` ${survivors}` : ""}`;
    const lines = await readLastLines(job.spool, LAST_LINES, LAST_BYTES).catch(
      ignore("the end is reported without them"),
    );
    let text = lines ? `${head} Its last lines:\n${lines}` : head;
    while (jobs.has(job.id)) {
      const { status, detail } = await localPeer.send({ toSelf: true, id: endMessageId(job), text, wake: !isSubagent });
      if (status === "full") await pause(RETRY_MS);
      else if (status !== "error" && status !== "refused") break;
      // The user's limit on a message may leave no room for the lines.
      else if (text !== head) text = head;
      else return `the end of ${job.id} cannot be told to its session: ${detail}`;
    }
    return undefined;
  }
}
