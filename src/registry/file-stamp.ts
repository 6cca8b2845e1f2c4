/** Tells that a file has not changed, in one wait for the thread pool instead of the three that reading it takes. */
import { type Stats, stat } from "node:fs";

/** A file system's clock moves in steps, and two changes within one step may leave the same times. */
const FINE_STEP_MS = 50;
/** For a file system that keeps only whole seconds. */
const COARSE_STEP_MS = 3000;

export type FileStamp = Pick<Stats, "ino" | "size" | "ctimeMs">;

/** Undefined if the file cannot be examined, or has changed so lately that a further change might not show. */
export function readStamp(path: string): Promise<FileStamp | undefined> {
  const now = Date.now();
  return new Promise((done) => {
    stat(path, (error, stats) => {
      // The caller then reads the file, which reports the fault.
      if (error) return done(undefined);
      const { ino, size, ctimeMs } = stats;
      const step = ctimeMs % 1000 === 0 ? COARSE_STEP_MS : FINE_STEP_MS;
      done(now - ctimeMs > step ? { ino, size, ctimeMs } : undefined);
    });
  });
}

export function isSameStamp(a: FileStamp | undefined, b: FileStamp | undefined): boolean {
  return a !== undefined && b !== undefined && a.ctimeMs === b.ctimeMs && a.ino === b.ino && a.size === b.size;
}
