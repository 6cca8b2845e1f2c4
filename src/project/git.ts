import { execFile } from "node:child_process";
import { errorCode, errorText, ignore } from "../util/errors.js";

const TIMEOUT_MS = 300_000;
const MAX_OUTPUT_BYTES = 1 << 29;

/** Users' settings that would hide or reshape what we read. Each is set to a value that shows everything, plainly. */
const PLAIN_OUTPUT = [
  "color.ui=false",
  "core.checkStat=default",
  "core.ignoreStat=false",
  "core.trustctime=true",
  "diff.ignoreSubmodules=none",
  "diff.orderFile=/dev/null",
  "diff.relative=false",
  "diff.renameLimit=1000",
  "i18n.logOutputEncoding=UTF-8",
  "log.follow=false",
  "status.renames=true",
  "status.showUntrackedFiles=all",
  "submodule.recurse=false",
].flatMap((setting) => ["-c", setting]);

export interface GitOptions {
  input?: string | Uint8Array;
  /** Added to this process's environment. Undefined removes a variable. */
  env?: Record<string, string | undefined>;
  /** Exit codes besides 0 that are no failure. */
  tolerate?: readonly number[];
}

/** Runs git and returns its output. An error carries git's own message. */
export function git(cwd: string, args: readonly string[], options: GitOptions = {}): Promise<Buffer> {
  const env = { ...process.env, ...options.env };
  return new Promise((resolve, reject) => {
    const limits = { timeout: TIMEOUT_MS, maxBuffer: MAX_OUTPUT_BYTES };
    const child = execFile(
      "git",
      [...PLAIN_OUTPUT, ...args],
      { cwd, env, encoding: "buffer", ...limits },
      (cause, stdout, stderr) => {
        if (!cause || options.tolerate?.includes(Number(cause.code))) return resolve(stdout);
        const missing = errorCode(cause) === "ENOENT" && `git is not on PATH, or ${cwd} is gone`;
        reject(new Error(missing || stderr.toString().trim() || errorText(cause), { cause }));
      },
    );
    child.stdin?.on("error", ignore("git may exit before it reads; its exit code reports failures")).end(options.input);
  });
}

/** The fields of output that was asked for with `-z`. */
export function splitFields(output: Buffer): string[] {
  return output.toString().split("\0").filter(Boolean);
}
