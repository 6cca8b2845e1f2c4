import { EventEmitter } from "node:events";
import { Serial } from "../../util/async.js";
import { ignore } from "../../util/errors.js";
import { nonce } from "../../util/ids.js";
import { type Launch, Runner, type StreamName } from "../../util/process/runner.js";
import { countUnfinishedBytes, readExcerpt } from "./output/excerpt.js";
import type { OutputFile } from "./output/file.js";
import { Spool } from "./output/spool.js";

/** Leaves room for the other fields under the host's limit on a result. */
const MAX_OUTPUT_BYTES = 40_000;
const NOTHING: Buffer = Buffer.alloc(0);

export interface JobSpec extends Pick<Launch, "argv" | "cwd" | "env"> {
  /** The tool that started it. */
  tool: string;
  /** A description for people. */
  title: string;
  /** The command that permission rules see, if `argv` wraps it in setup code. */
  checkedAs?: readonly string[];
  /** Written to stdin first. */
  preamble?: string;
  /** All of stdin. */
  source?: string;
  file?: OutputFile;
}

/** A running or finished program, its output, and how much of that its owner has read. */
export class Job {
  readonly id = `job_${nonce().slice(-8)}`;
  readonly startedAt = Date.now();
  readonly spool: Spool;
  /** The input so far. */
  readonly typed: string[] = [];
  /** The position of the first byte that no call has returned yet. */
  seen = 0;
  endedAt: number | undefined;
  /** Its children have ended too. */
  isGone = false;
  /** Called at most once, when the job has ended and no tool result has reported that. */
  onUnreportedEnd: () => void = () => {};
  /** Emits "change" on new output and at the end. */
  readonly events = new EventEmitter().setMaxListeners(0);
  readonly #typing = new Serial();
  /** Holds each stream's incomplete last character, so that output of the other stream cannot split it. */
  readonly #held: Record<StreamName, Buffer> = { stdout: NOTHING, stderr: NOTHING };
  #runner: Promise<Runner> | undefined;
  #ended: Promise<void> | undefined;
  #exitCode: number | null = null;
  #wasKilled = false;
  #isEndReported = false;
  #calls = 0;
  #activeAt = performance.now();

  constructor(
    readonly spec: JobSpec,
    /** The session that started it. */
    readonly startedBy: string,
    spoolFolder: string,
  ) {
    this.spool = new Spool(spoolFolder);
  }

  get isRunning(): boolean {
    return this.#exitCode === null;
  }

  /** The time since its start, or its latest output or input. */
  get silentMs(): number {
    return performance.now() - this.#activeAt;
  }

  get report(): { task_id: string; status: "running" | "exited" | "killed"; exit_code: number | null } {
    const status = this.isRunning ? "running" : this.#wasKilled ? "killed" : "exited";
    return { task_id: this.id, status, exit_code: this.#exitCode };
  }

  get faults(): string[] {
    const [spool, file] = [this.spool.fault, this.spec.file?.fault];
    return [
      ...(spool ? [`Only the latest 64 KiB of output are kept, since the disk failed: ${spool}.`] : []),
      ...(file ? [`The file at output_path is incomplete: ${file}.`] : []),
    ];
  }

  async start(): Promise<void> {
    const { argv, cwd, env, preamble, source } = this.spec;
    this.#runner = Runner.start({ argv, cwd, env, takesInput: true, onOutput: (...given) => this.take(...given) });
    const runner = await this.#runner;
    if (preamble) writeInput(runner, preamble);
    if (source !== undefined) runner.endInput(source);
    this.#ended = runner.ended.then((code) => this.finish(code));
    void this.spec.file?.add(NOTHING);
    void runner.gone.then(async () => {
      this.isGone = true;
      await this.#ended;
      await this.spec.file?.close();
    });
  }

  /** Runs a tool call. If the job ends meanwhile, that is announced only if the call does not report it. */
  async runCall<T>(call: () => Promise<T>): Promise<T> {
    this.#calls++;
    try {
      return await call();
    } finally {
      this.#calls--;
      this.announceEnd();
    }
  }

  /** Writes lines one at a time, so that `allow` knows all earlier ones. Returns the size of the output so far. */
  type(line: string, allow: (earlier: readonly string[]) => Promise<void>): Promise<number> {
    return this.#typing.run(async () => {
      await allow(this.typed);
      const runner = await this.#runner;
      if (runner) writeInput(runner, `${line}\n`);
      this.typed.push(line);
      this.#activeAt = performance.now();
      return this.spool.size;
    });
  }

  /** Returns the status and the output that no call has returned yet. */
  async collect(): Promise<Job["report"] & { output: string }> {
    const { report, seen, spool } = this;
    this.seen = spool.size;
    this.#isEndReported ||= !this.isRunning;
    return { ...report, output: await readExcerpt(spool, seen, this.seen, MAX_OUTPUT_BYTES) };
  }

  /** The pids of the processes that a finished job has left running. Never rejects. */
  async listSurvivors(): Promise<number[]> {
    return this.isRunning ? [] : ((await this.#runner)?.listProcesses() ?? []);
  }

  /** Also ends the children that a finished job left behind. Never rejects. */
  async kill(): Promise<void> {
    this.#wasKilled ||= this.isRunning;
    this.#isEndReported = true;
    const runner = await this.#runner?.catch(ignore("`start` has reported that it did not start"));
    await runner?.stop();
    if (runner?.hasExited) await this.#ended;
  }

  /** Never rejects. */
  async discard(): Promise<void> {
    await this.kill();
    await Promise.all([this.spool.close(), this.spec.file?.close()]);
  }

  private take(chunk: Buffer, stream: StreamName): Promise<void> {
    this.#activeAt = performance.now();
    const held = this.#held[stream];
    const bytes = held.length > 0 ? Buffer.concat([held, chunk]) : chunk;
    const whole = bytes.length - countUnfinishedBytes(bytes);
    this.#held[stream] = whole < bytes.length ? Buffer.from(bytes.subarray(whole)) : NOTHING;
    return this.store(bytes.subarray(0, whole));
  }

  private async store(bytes: Buffer): Promise<void> {
    const stored = Promise.all([this.spool.add(bytes), this.spec.file?.add(bytes)]);
    this.events.emit("change");
    await stored;
  }

  private async finish(exitCode: number): Promise<void> {
    const rest = Buffer.concat([this.#held.stdout, this.#held.stderr]);
    this.#held.stdout = this.#held.stderr = NOTHING;
    await this.store(rest);
    this.#exitCode = exitCode;
    this.endedAt = Date.now();
    this.events.emit("change");
    this.announceEnd();
  }

  private announceEnd(): void {
    if (this.isRunning || this.#isEndReported || this.#calls > 0) return;
    this.#isEndReported = true;
    this.onUnreportedEnd();
  }
}

function writeInput(runner: Runner, text: string): void {
  const outcome = runner.tryWrite(text);
  if (outcome === "closed") throw new Error("the job takes no more input. Read it with job_output.");
  if (outcome === "full")
    throw new Error("the job has not read its earlier input. Wait for it, or kill it with job_output.");
}
