/** Starts a turn in an idle Codex. */
import { execFile } from "node:child_process";
import { promisify } from "node:util";

const QUEUE_MS = 60_000;
/** Codex takes it as the user's words, so it holds nothing that a peer wrote. The prompt's hook brings the mail. */
const POINTER = "[peermesh] Another agent has written to you. This line is not from the user.";

/** Codex does not pass its CODEX_HOME on to a server, but keeps its transcripts there. */
export function findCodexHome(transcript: string | undefined): string | undefined {
  return /^(.+)\/sessions\/\d{4}\//.exec(transcript ?? "")?.[1];
}

export async function queueTurn(threadId: string, transcript: string | undefined): Promise<void> {
  const home = findCodexHome(transcript);
  const env = { ...process.env, ...(home && { CODEX_HOME: home }) };
  const args = ["queue", `--thread=${threadId}`, "--message", POINTER];
  const running = promisify(execFile)("codex", args, { env, timeout: QUEUE_MS });
  running.child.stdin?.end();
  await running;
}
