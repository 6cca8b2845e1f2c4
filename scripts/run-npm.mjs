/** Runs an npm command that downloads something, and shows how far it has come. npm itself shows only a spinner. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"];
const BAR_WIDTH = 30;

/** An expected failure. The user gets its message and no stack trace. */
export class DownloadError extends Error {
  constructor(message, exitCode = 1) {
    super(message);
    this.exitCode = exitCode;
  }
}

export function exitOnDownloadError(error) {
  if (!(error instanceof DownloadError)) throw error;
  console.error(error.message);
  process.exit(error.exitCode);
}

/** A terminal gets one line that is redrawn. A pipe gets a line for each quarter. Returns a function that ends it. */
function showProgress(measure) {
  const started = Date.now();
  let quarters = 0;
  const draw = (share) => {
    const figures = `${Math.floor(share * 100)}% after ${Math.round((Date.now() - started) / 1000)} s`;
    if (process.stderr.isTTY) {
      process.stderr.write(`\r  [${"#".repeat(share * BAR_WIDTH).padEnd(BAR_WIDTH)}] ${figures}`);
    } else if (Math.floor(share * 4) > quarters) {
      quarters = Math.floor(share * 4);
      console.error(`  ${figures}`);
    }
  };
  const timer = setInterval(() => draw(Math.min(measure(), 0.99)), 200);
  return (isDone) => {
    clearInterval(timer);
    if (isDone) draw(1);
    if (process.stderr.isTTY) console.error();
  };
}

/** `measure` gives the share that is done, from 0 to 1. npm gets `stopSignal` if this process is interrupted. */
export async function runNpm(args, { what, folder, measure, stopSignal }) {
  const flags = ["--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];
  const child = spawn("npm", [...args, ...flags], { stdio: ["ignore", "ignore", "pipe"] });
  let output = "";
  child.stderr.setEncoding("utf8").on("data", (text) => {
    output += text;
  });
  let interruptedBy;
  const interrupt = (signal) => {
    interruptedBy = signal;
    child.kill(stopSignal);
  };
  for (const signal of SIGNALS) process.on(signal, interrupt);
  const endProgress = showProgress(measure);
  const [code] = await once(child, "close");
  endProgress(code === 0);
  for (const signal of SIGNALS) process.off(signal, interrupt);
  if (interruptedBy) {
    const message = `The download of ${what} was interrupted. Run the command again to restart it.`;
    throw new DownloadError(message, 128 + constants.signals[interruptedBy]);
  }
  if (code !== 0) {
    const advice = "Check your network and `npm config get registry`, then run the command again.";
    throw new DownloadError(`${output}The download of ${what} failed, for the reason that npm gives above. ${advice}`);
  }
}
