import { CappedOutput } from "./capped-output.js";
import { type Launch, Runner } from "./runner.js";

interface ProcessOptions extends Pick<Launch, "cwd" | "env" | "sparesDaemons"> {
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

/** Runs a program to its end, with no shell and no stdin. Rejects only if it never started. */
export async function runProcess(argv: readonly string[], options: ProcessOptions): Promise<ProcessResult> {
  const { cwd, env, signal, maxOutputBytes, sparesDaemons } = options;
  if (signal.aborted) throw new Error("the call was aborted, and nothing ran.");
  const started = performance.now();
  const output = { stdout: new CappedOutput(maxOutputBytes), stderr: new CappedOutput(maxOutputBytes) };
  const runner = await Runner.start({
    argv,
    cwd,
    env,
    sparesDaemons,
    onOutput: (chunk, stream) => void output[stream].add(chunk),
  });
  let stopped: ProcessResult["stopped"];
  const stop = (why: ProcessResult["stopped"]): void => {
    stopped ??= why;
    void runner.stop();
  };
  const abort = (): void => stop("abort");
  const timer = setTimeout(() => stop("timeout"), options.timeoutMs);
  signal.addEventListener("abort", abort);
  if (signal.aborted) abort();
  const exitCode = await runner.ended;
  clearTimeout(timer);
  signal.removeEventListener("abort", abort);
  if (stopped) await runner.stop();
  const durationMs = Math.round(performance.now() - started);
  return { exitCode, stdout: output.stdout.text(), stderr: output.stderr.text(), stopped, durationMs };
}
