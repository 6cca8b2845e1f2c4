import { type ChildProcess, type StdioOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import type { Readable } from "node:stream";
import { errorCode, errorText } from "../errors.js";
import { openPipes, type Pipes, type Streams } from "./pipes.js";
import { Watchdog } from "./watchdog.js";

/** How long a process has to obey SIGTERM, and how long its children may keep its output open after it. */
const GRACE_MS = 1000;
/** More than pipes hold, so that all which the program itself wrote is taken in however slow the sink is. */
const PIPE_BYTES = 4 * 1024 * 1024;
const MAX_UNREAD_INPUT_BYTES = 1024 * 1024;

export type StreamName = "stdout" | "stderr";

export interface Launch {
  argv: readonly string[];
  cwd: string;
  /** The whole environment. */
  env: Record<string, string | undefined>;
  /** Without it, stdin is empty. */
  takesInput?: boolean;
  /** A child that calls `setsid` is left alone, and outlives this process. */
  sparesDaemons?: boolean | undefined;
  /** The stream is not read on until the promise resolves. Must not reject. */
  onOutput(chunk: Buffer, stream: StreamName): Promise<void> | undefined;
}

function startFailure(program: string, error: unknown): Error {
  const causes: Record<string, string> = {
    ENOENT: "it is not installed or not on PATH, or the working folder is gone",
    EACCES: "it is not an executable file. Use chmod +x, or name its interpreter",
    ENOEXEC: "it is not a program and has no #! line. Name its interpreter",
    E2BIG: "its arguments are too long. Pass large input in a file",
    ERR_INVALID_ARG_VALUE: "its name is empty, or an argument holds a NUL character",
  };
  const name = JSON.stringify(program.slice(0, 200));
  return new Error(`${name} cannot start: ${causes[errorCode(error) ?? ""] ?? errorText(error)}.`);
}

/** A program with pipes and no shell, in a process group of its own that cannot outlive this process. */
export class Runner {
  /** The exit code, once the output is in. As a shell gives it: 128 plus the signal's number after a signal. */
  readonly ended: Promise<number>;
  /** Resolves once its children have gone too. */
  readonly gone: Promise<void>;
  #hasExited = false;
  #bytesAfterExit = 0;
  #stopping: Promise<void> | undefined;

  private constructor(
    private readonly child: ChildProcess,
    private readonly streams: Streams,
    private readonly watchdog: Watchdog,
    private readonly launch: Launch,
  ) {
    // It has started, so its end comes as an exit. A failed write shows at the next one.
    child.on("error", () => {});
    streams.stdin?.on("error", () => {});
    const drained = Promise.all([this.pump(streams.stdout, "stdout"), this.pump(streams.stderr, "stderr")]);
    this.ended = new Promise((resolve) => {
      child.once("exit", (code, death) => {
        this.#hasExited = true;
        watchdog.tell("exited");
        streams.stdout?.resume();
        streams.stderr?.resume();
        // Timers run before input is read, so a host that was busy gets one more look at the pipes.
        const timer = setTimeout(() => setImmediate(finish), GRACE_MS);
        const finish = (): void => {
          clearTimeout(timer);
          streams.stdin?.destroy();
          // Children that stay behind may write on, and keep no process alive by it.
          for (const stream of [streams.stdout, streams.stderr]) (stream as { unref?(): void } | null)?.unref?.();
          resolve(code ?? 128 + (death ? constants.signals[death] : 0));
        };
        void drained.then(finish);
      });
    });
    this.gone = Promise.all([this.ended, watchdog.gone]).then(() => {
      streams.stdout?.destroy();
      streams.stderr?.destroy();
    });
  }

  /** Rejects if the program cannot start. */
  static async start(launch: Launch): Promise<Runner> {
    const [program = "", ...args] = launch.argv;
    const { cwd, takesInput = false } = launch;
    const watchdog = new Watchdog();
    const env = launch.sparesDaemons ? launch.env : { ...launch.env, ...watchdog.env };
    let pipes: Pipes | undefined;
    try {
      if (!watchdog.isAlive) throw new Error("/bin/sh, which has to watch over it, did not start");
      // On macOS, the sockets that `spawn` makes can be opened as /dev/fd/N.
      if (process.platform === "linux") pipes = await openPipes(takesInput);
      const stdio: StdioOptions = pipes?.stdio ?? [takesInput ? "pipe" : "ignore", "pipe", "pipe"];
      const child = spawn(program, args, { cwd, env, detached: true, stdio });
      if (child.pid === undefined) throw (await once(child, "error"))[0];
      watchdog.tell(child.pid);
      return new Runner(child, pipes?.streams ?? child, watchdog, launch);
    } catch (error) {
      watchdog.release();
      for (const stream of Object.values(pipes?.streams ?? {})) stream?.destroy();
      throw startFailure(program, error);
    } finally {
      await pipes?.closeCopies();
    }
  }

  get hasExited(): boolean {
    return this.#hasExited;
  }

  /** The pids of the program and of all that it has started, if they still run. Never rejects. */
  listProcesses(): Promise<number[]> {
    return this.watchdog.listProcesses();
  }

  /** Throws if the program cannot get it. */
  write(text: string): void {
    const { stdin } = this.streams;
    if (this.#hasExited || !stdin?.writable) throw new Error("the job takes no more input. Read it with job_output.");
    if (stdin.writableLength > MAX_UNREAD_INPUT_BYTES)
      throw new Error("the job has not read its earlier input. Wait for it, or kill it with job_output.");
    stdin.write(text);
  }

  endInput(text: string): void {
    this.streams.stdin?.end(text);
  }

  /** SIGTERM, then SIGKILL, for the program and its children, also after it has exited. Never rejects. */
  stop(): Promise<void> {
    this.#stopping ??= (async () => {
      if (this.watchdog.isAlive) this.watchdog.tell("term");
      else this.signalGroup("SIGTERM");
      await this.goneWithin(GRACE_MS);
      this.watchdog.release();
      this.signalGroup("SIGKILL");
      await this.goneWithin(2 * GRACE_MS);
    })();
    return this.#stopping;
  }

  /** The timer keeps this process alive, which the watchdog does not. */
  private goneWithin(ms: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, ms);
      void this.gone.then(() => resolve(clearTimeout(timer)));
    });
  }

  /** Only while the leader lives is its number sure to be ours. */
  private signalGroup(name: NodeJS.Signals): void {
    try {
      if (!this.#hasExited && this.child.pid) process.kill(-this.child.pid, name);
    } catch {
      // The group has no member left.
    }
  }

  private pump(stream: Readable | null, name: StreamName): Promise<void> {
    return new Promise((resolve) => {
      if (!stream) return resolve();
      stream
        .on("end", resolve)
        .on("close", resolve)
        .on("error", () => resolve());
      stream.on("data", (chunk: Buffer) => {
        const taken = this.launch.onOutput(chunk, name);
        if (this.#hasExited) this.#bytesAfterExit += chunk.length;
        if (!taken || (this.#hasExited && this.#bytesAfterExit < PIPE_BYTES)) return;
        stream.pause();
        void taken.then(() => stream.resume());
      });
    });
  }
}
