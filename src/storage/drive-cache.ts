/**
 * On macOS, `fsync` leaves data in the drive's cache, where a power cut takes it. Node goes on to `F_FULLFSYNC`.
 * Bun, which OpenCode runs on, does not, so we make that call. It blocks, and so it runs on a thread of its own.
 */
import type { Worker } from "node:worker_threads";

const IS_NEEDED = process.platform === "darwin" && process.versions.bun !== undefined;

// A file system without F_FULLFSYNC refuses it and has nothing better, so the result is ignored, as Node does.
const THREAD_SOURCE = `
  const { parentPort } = require("node:worker_threads");
  const { symbols } = require("bun:ffi").dlopen("libSystem.B.dylib", { fcntl: { args: ["i32", "i32"], returns: "i32" } });
  const F_FULLFSYNC = 51;
  parentPort.on("message", (fd) => parentPort.postMessage(symbols.fcntl(fd, F_FULLFSYNC)));
`;

/** The thread answers in order. */
const waiting: (() => void)[] = [];
let thread: Promise<Worker | undefined> | undefined;
let hasFailed = false;

/** The data is already synced, so writes continue without the thread. Only a power cut can then lose them. */
function giveUp(): undefined {
  hasFailed = true;
  for (const done of waiting.splice(0)) done();
}

async function startThread(): Promise<Worker> {
  const { Worker } = await import("node:worker_threads");
  const worker = new Worker(THREAD_SOURCE, { eval: true });
  worker.on("message", () => {
    waiting.shift()?.();
    if (waiting.length === 0) worker.unref();
  });
  return worker.on("error", giveUp).on("exit", giveUp);
}

/** Call it after syncing `fd`, and keep the file open until it resolves. Never rejects. */
export async function flushDriveCache(fd: number): Promise<void> {
  if (!IS_NEEDED) return;
  thread ??= startThread().catch(giveUp);
  const worker = await thread;
  if (!worker || hasFailed) return;
  await new Promise<void>((done) => {
    waiting.push(done);
    worker.ref();
    worker.postMessage(fd);
  });
}
