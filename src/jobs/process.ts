import { spawn } from "node:child_process";
import { constants } from "node:os";
import { errorCode, errorText } from "../storage/errors.js";
import { CappedOutput } from "./capped-output.js";

/** How long a process has to obey SIGTERM, and how long its children may keep its output open after it. */
const GRACE_MS = 1000;

interface ProcessOptions {
  cwd: string;
  /** The whole environment. */
  env: Record<string, string>;
  timeoutMs: number;
  /** For each of stdout and stderr. */
  maxOutputBytes: number;
  signal: AbortSignal;
}

export interface ProcessResult {
  /** As a shell gives it: 128 plus the signal's number after a death by signal. */
  exitCode: number;
  stdout: string;
  stderr: string;
  /** Why we ended it, if we did. */
  stopped?: "timeout" | "abort";
  durationMs: number;
}

function startFailure(program: string, error: unknown): Error {
  const causes: Record<string, string> = {
    ENOENT: "it is not installed or not on PATH, or the working folder is gone",
    E2BIG: "its arguments are too long. Pass large input in a file",
  };
  return new Error(`${JSON.stringify(program)} cannot start: ${causes[errorCode(error) ?? ""] ?? errorText(error)}.`);
}

/** Runs a program with no shell and no stdin, in a process group of its own. Rejects only if it never started. */
export async function runProcess(argv: readonly string[], options: ProcessOptions): Promise<ProcessResult> {
  const [program = "", ...args] = argv;
  const { cwd, env, signal } = options;
  if (signal.aborted) throw new Error("the call was aborted, and nothing ran.");
  const started = performance.now();
  const running = new Promise<ProcessResult>((done, fail) => {
    const child = spawn(program, args, { cwd, env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
    child.on("error", fail);
    const { pid } = child;
    if (pid === undefined) return;
    const stdout = new CappedOutput(options.maxOutputBytes);
    const stderr = new CappedOutput(options.maxOutputBytes);
    let stopped: ProcessResult["stopped"];
    const timers = [setTimeout(() => stop("timeout"), options.timeoutMs)];
    const abort = (): void => stop("abort");

    const signalGroup = (name: NodeJS.Signals): void => {
      try {
        process.kill(-pid, name);
      } catch {
        // The group has no member left.
      }
    };
    const stop = (why: ProcessResult["stopped"]): void => {
      stopped ??= why;
      signalGroup("SIGTERM");
      timers.push(setTimeout(() => signalGroup("SIGKILL"), GRACE_MS));
    };
    const finish = (code: number | null, death: NodeJS.Signals | null): void => {
      child.off("close", finish);
      signal.removeEventListener("abort", abort);
      for (const timer of timers) clearTimeout(timer);
      if (stopped) signalGroup("SIGKILL");
      child.stdout.destroy();
      child.stderr.destroy();
      done({
        exitCode: code ?? 128 + (death ? constants.signals[death] : 0),
        stdout: stdout.text(),
        stderr: stderr.text(),
        stopped,
        durationMs: Math.round(performance.now() - started),
      });
    };

    signal.addEventListener("abort", abort);
    child.stdout.on("data", (chunk: Buffer) => stdout.add(chunk)).on("error", () => {});
    child.stderr.on("data", (chunk: Buffer) => stderr.add(chunk)).on("error", () => {});
    child.once("exit", (code, death) => timers.push(setTimeout(() => finish(code, death), GRACE_MS)));
    child.once("close", finish);
  });
  return running.catch((error: unknown) => Promise.reject(startFailure(program, error)));
}
