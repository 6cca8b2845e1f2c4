/**
 * Codex's daemon keeps a session for a minute after its user has left it, and would run a turn in it that nobody sees.
 * It does not say which terminal shows a session, so each one that could have sent the last prompt counts.
 */
import { readdir, readlink, stat } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ignore } from "../../../util/errors.js";
import { findProcesses, readProcessState } from "../../../util/process/table.js";
import { isCodexDaemon, isCodexTerminal } from "../agent-process.js";
import { findCodexHome } from "./codex-queue.js";
import type { HookCall } from "./event.js";

/** A session that the daemon has not ended by then still has its terminal. */
const LINGER_MS = 90_000;
/** Each session that a terminal starts gets a file in this folder of Codex's home. */
const STARTED_SESSIONS = "tui-thread-reference-capabilities";

interface Terminal {
  /** The pid and the start time. */
  key: string;
  /** Known only on Linux. */
  cwd?: string;
}

/** The terminals that ran at a time when one of them showed the session. */
interface Snapshot {
  call: HookCall;
  at: number;
  terminals: Terminal[];
}

async function describeTerminal(pid: number): Promise<Terminal[]> {
  const state = await readProcessState(pid).catch(ignore("it has just ended"));
  if (!state || state.ended || !(await isCodexTerminal(pid))) return [];
  const cwd = await readlink(`/proc/${pid}/cwd`).catch(ignore("its folder is then unknown"));
  return [{ key: `${pid}@${state.start}`, cwd }];
}

async function listTerminals(): Promise<Terminal[]> {
  return (await Promise.all((await findProcesses("codex")).map(describeTerminal))).flat();
}

/** When terminals have started other sessions since the snapshot. */
async function listSessionStarts({ call, at }: Snapshot): Promise<number[]> {
  const home = findCodexHome(call.transcript);
  if (!home) return [];
  const folder = join(home, STARTED_SESSIONS);
  const names = (await readdir(folder).catch(ignore("no terminal has started one"))) ?? [];
  const others = names.filter((name) => name !== call.sessionId);
  const files = await Promise.all(others.map((name) => stat(join(folder, name)).catch(ignore("it is gone"))));
  return files.flatMap((file) => (file && file.mtimeMs > at ? file.mtimeMs : []));
}

/** How long it takes until the daemon has ended the session, if it was left. 0 if it was not. */
async function measureDoubt(snapshot: Snapshot | undefined): Promise<number> {
  if (!snapshot) return 0;
  const { call, terminals } = snapshot;
  const [running, starts] = await Promise.all([listTerminals(), listSessionStarts(snapshot)]);
  const isIn = (list: Terminal[], { key }: Terminal): boolean => list.some((one) => one.key === key);
  const here = terminals.filter(({ cwd }) => cwd === call.cwd);
  if ((here.length > 0 ? here : terminals).some((one) => !isIn(running, one))) return LINGER_MS;
  // A new terminal starts one session. Any more come from `/new`.
  if (starts.length <= running.filter((one) => !isIn(terminals, one)).length) return 0;
  return Math.min(Math.max(Math.max(...starts) + LINGER_MS - Date.now(), 0), LINGER_MS);
}

/** No method rejects. */
export class CodexTerminals {
  private snapshot: Promise<Snapshot | undefined> = Promise.resolve(undefined);
  private renewed = new AbortController();

  constructor(private readonly agentPid: number) {}

  /** Call it when a terminal is known to show the session, as at a prompt from the user. */
  noteShown(call: HookCall): void {
    this.renewed.abort();
    this.renewed = new AbortController();
    const at = Date.now();
    this.snapshot = isCodexDaemon(this.agentPid).then(async (isDaemon) =>
      isDaemon ? { call, at, terminals: await listTerminals() } : undefined,
    );
  }

  async mayHaveLeft(): Promise<boolean> {
    return (await measureDoubt(await this.snapshot)) > 0;
  }

  /** If the user may have left the session, waits until that is settled. False if there was no need to wait. */
  async waitIfInDoubt(closing: AbortSignal): Promise<boolean> {
    const signal = AbortSignal.any([closing, this.renewed.signal]);
    const snapshot = await this.snapshot;
    const doubtMs = await measureDoubt(snapshot);
    if (!snapshot || doubtMs === 0) return false;
    await sleep(doubtMs, undefined, { signal }).catch(ignore("the session has ended, or its user is back"));
    if (!signal.aborted) this.noteShown(snapshot.call);
    return true;
  }
}
