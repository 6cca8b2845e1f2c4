import { type ChildProcess, type StdioOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import type { Readable } from "node:stream";
import { settlesWithin } from "../async.js";
import { errorCode, errorText, ignore } from "../errors.js";
import { openPipes, type Pipes, type Streams } from "./pipes.js";
import { trySignal } from "./table.js";
import { Watchdog } from "./watchdog.js";

/** How long a process has to obey SIGTERM, and how long its children may keep its output open after it. */
const GRACE_MS = 1000;
/** After the exit, this much is read without waiting for `onOutput`. It is more than the pipes can hold. */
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
  /** Reading pauses until the returned promise resolves. Must not reject. */
  onOutput(chunk: Buffer, stream: StreamName): Promise<void> | undefined;
}

function explainStartFailure(program: string, error: unknown): Error {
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
  /** The exit code, once all output is read. After a signal it is 128 plus the signal's number, as in a shell. */
  readonly ended: Promise<number>;
  /** Resolves once its children have gone too. */
  readonly gone: Promise<void>;
  hasExited = false;
  #bytesAfterExit = 0;
  #stopping: Promise<void> | undefined;

  private constructor(
    private readonly child: ChildProcess,
    private readonly streams: Streams,
    private readonly watchdog: Watchdog,
    private readonly launch: Launch,
  ) {
    child.on("error", ignore("it has started, so its end arrives as an exit event"));
    streams.stdin?.on("error", ignore("the next write finds the stream closed"));
    const drained = Promise.all([this.pump(streams.stdout, "stdout"), this.pump(streams.stderr, "stderr")]);
    this.ended = new Promise((resolve) => {
      child.once("exit", (code, death) => {
        this.hasExited = true;
        watchdog.send("exited");
        streams.stdout?.resume();
        streams.stderr?.resume();
        // Timers run before I/O, so `setImmediate` lets a busy host read the pipes once more.
        const timer = setTimeout(() => setImmediate(finish), GRACE_MS);
        const finish = (): void => {
          clearTimeout(timer);
          streams.stdin?.destroy();
          // Children that keep running may go on writing, but must not keep this process alive.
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
      watchdog.send(child.pid);
      return new Runner(child, pipes?.streams ?? child, watchdog, launch);
    } catch (error) {
      watchdog.release();
      for (const stream of Object.values(pipes?.streams ?? {})) stream?.destroy();
      throw explainStartFailure(program, error);
    } finally {
      await pipes?.closeCopies();
    }
  }

  /** The pids of the program and of all that it has started, if they still run. Never rejects. */
  listProcesses(): Promise<number[]> {
    return this.watchdog.listProcesses();
  }

  /** Writes to the program's input, unless that is closed or too much of it is still unread. */
  tryWrite(text: string): "written" | "closed" | "full" {
    const { stdin } = this.streams;
    if (this.hasExited || !stdin?.writable) return "closed";
    if (stdin.writableLength > MAX_UNREAD_INPUT_BYTES) return "full";
    stdin.write(text);
    return "written";
  }

  endInput(text: string): void {
    this.streams.stdin?.end(text);
  }

  /** SIGTERM, then SIGKILL, for the program and its children, also after it has exited. Never rejects. */
  stop(): Promise<void> {
    this.#stopping ??= (async () => {
      if (this.watchdog.isAlive) this.watchdog.send("term");
      else this.signalGroup("SIGTERM");
      await settlesWithin(this.gone, GRACE_MS);
      this.watchdog.release();
      this.signalGroup("SIGKILL");
      await settlesWithin(this.gone, 2 * GRACE_MS);
    })();
    return this.#stopping;
  }

  /** As `stop`, with SIGKILL at once. */
  kill(): Promise<void> {
    this.signalGroup("SIGKILL");
    this.watchdog.release();
    return this.stop();
  }

  /** Does nothing after the program has exited, because its pid may then belong to another process. */
  private signalGroup(name: NodeJS.Signals): void {
    if (!this.hasExited && this.child.pid) trySignal(-this.child.pid, name);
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
        if (this.hasExited) this.#bytesAfterExit += chunk.length;
        if (!taken || (this.hasExited && this.#bytesAfterExit < PIPE_BYTES)) return;
        stream.pause();
        void taken.then(() => stream.resume());
      });
    });
  }
}
