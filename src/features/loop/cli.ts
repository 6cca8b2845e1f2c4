import { createShellActor } from "../../api/actors.js";
import { print, printJson, UsageError } from "../../api/cli-output.js";
import { makePrintable, toOneLine } from "../../util/text.js";
import { evaluate } from "./operations.js";
import { type CommandRun, verifyTrace } from "./verify.js";

const MAX_TIMEOUT_SECONDS = 86_400;
const MAX_SHOWN_FINDINGS = 30;
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

export interface VerifyFlags {
  repo?: string;
  /** Seconds, for each command. */
  timeout?: string;
  json?: boolean;
}

function parseTimeout(seconds: string | undefined): number | undefined {
  if (seconds === undefined) return undefined;
  if (Number(seconds) > 0 && Number(seconds) <= MAX_TIMEOUT_SECONDS) return Number(seconds) * 1000;
  throw new UsageError(`--timeout takes a number of seconds, above 0 and up to ${MAX_TIMEOUT_SECONDS}.`);
}

async function show({ command, passed, stopped, exitCode, stdout, stderr, durationMs }: CommandRun): Promise<void> {
  const output = passed ? "" : makePrintable(stdout + stderr).trimEnd();
  if (output) await print(output);
  const why = stopped ? { timeout: "timed out", abort: "interrupted" }[stopped] : `exit code ${exitCode}`;
  await print(`${passed ? "passed" : "failed"}: ${toOneLine(command)} (${why}, ${(durationMs / 1000).toFixed(1)} s)`);
}

/** Exits with 0 if every required command passed. What else blocks the loop is shown, and left to `finalize`. */
export async function verify(traceId: string, { repo, timeout, json }: VerifyFlags = {}): Promise<void> {
  const timeoutMs = parseTimeout(timeout);
  const directory = process.cwd();
  const caller = { actor: await createShellActor(directory), directory, binding: true };
  // A command has a process group of its own, which the terminal's signals do not reach.
  const stopper = new AbortController();
  const stop = (): void => stopper.abort();
  for (const name of SIGNALS) process.on(name, stop);
  const progress = json ? {} : { onStart: (command: string) => print(`running ${toOneLine(command)}`), onEnd: show };
  const request = { traceId, repo, timeoutMs, signal: stopper.signal, ...progress };
  const { task, passed, runs } = await verifyTrace(caller, request).finally(() => {
    for (const name of SIGNALS) process.off(name, stop);
  });
  if (!passed) process.exitCode = 1;
  const { blocking, findings } = await evaluate(caller, { task, traceId, repo });
  if (json) return printJson({ traceId, passed, runs, blocking, findings });
  if (runs.length === 0) await print("The repository defined no command to run when this loop began.");
  for (const { kind, level, message } of findings.slice(0, MAX_SHOWN_FINDINGS))
    await print(`${kind} (${level}): ${toOneLine(message, 400)}`);
  if (findings.length > MAX_SHOWN_FINDINGS) await print(`There are ${findings.length - MAX_SHOWN_FINDINGS} more.`);
}
