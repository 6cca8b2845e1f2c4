/** `peermesh hook` passes an event to its agent's server, which does all the judging. It runs often, so it imports little. */
import { readdir, readlink } from "node:fs/promises";
import { connect, type Socket } from "node:net";
import { join } from "node:path";
import { disk } from "../../../storage/disk.js";
import { defaultStorageDir, Paths } from "../../../storage/paths.js";
import { ignore } from "../../../util/errors.js";
import { findAgentPid } from "../agent-process.js";
import type { HookOutput } from "./output.js";
import {
  type HookRequest,
  readNamespace,
  resolvePointers,
  toProcessKey,
  toSessionKey,
  WRITTEN_LINE,
} from "./pointers.js";

/** After this long without its input, or without an answer, a hook ends in silence. */
const PATIENCE_MS = 10_000;
const MAX_INPUT_BYTES = 32 * 1024 * 1024;
const READERS = 8;
const USAGE =
  'error: a hook reads its event as JSON on standard input. "peermesh install claude", codex or gemini sets it up.\n';

/** Undefined if there is too much. It is still read to its end, so that the agent's write succeeds. */
async function readInput(): Promise<string | undefined> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    bytes += chunk.length;
    if (bytes <= MAX_INPUT_BYTES) chunks.push(chunk);
  }
  return bytes <= MAX_INPUT_BYTES ? new TextDecoder().decode(Buffer.concat(chunks)) : undefined;
}

function parseInput(text: string): Record<string, unknown> | undefined {
  try {
    const event: Record<string, unknown> = Object(JSON.parse(text));
    return typeof event.hook_event_name === "string" ? event : undefined;
  } catch {
    // The caller prints the usage.
    return undefined;
  }
}

/** Undefined if the server is dead. */
async function connectTo(pointer: string): Promise<Socket | undefined> {
  const path = await readlink(pointer).catch(ignore("its server has just ended"));
  if (!path) return undefined;
  return new Promise((resolve) => {
    const socket = connect(path, () => resolve(socket)).on("error", () => resolve(undefined));
  });
}

function readAnswer(socket: Socket): Promise<string> {
  return new Promise((resolve) => {
    let text = "";
    socket.setEncoding("utf8").on("data", (chunk: string) => {
      text += chunk;
      if (text.endsWith("\n")) resolve(text);
    });
    socket.on("close", () => resolve("null"));
  });
}

async function writeOutput({ stdout, stderr, code }: HookOutput): Promise<void> {
  if (!stdout && !stderr) return;
  const stream = stdout ? process.stdout : process.stderr;
  await new Promise<void>((resolve, reject) => {
    stream.on("error", reject).write(stdout ? `${stdout}\n` : stderr, (error) => (error ? reject(error) : resolve()));
  });
  process.exitCode = code;
}

/** False if the event is not this server's. */
async function ask(pointer: string, request: HookRequest): Promise<boolean> {
  const socket = await connectTo(pointer);
  if (!socket) return false;
  try {
    socket.write(`${JSON.stringify(request)}\n`);
    const output: HookOutput | null = JSON.parse(await readAnswer(socket));
    if (!output) return false;
    await writeOutput(output);
    await new Promise((sent) => socket.write(`${WRITTEN_LINE}\n`, sent));
    return true;
  } finally {
    socket.destroy();
  }
}

/** A server that was killed leaves its pointer behind. */
async function selectLive(pointers: string[]): Promise<string[]> {
  const sockets = await Promise.all(pointers.map(connectTo));
  return pointers.filter((_, n) => sockets[n]?.destroy());
}

/** False if the agent has no server of this release. */
async function askServers(
  storageDir: string,
  pid: number,
  event: Record<string, unknown>,
  wait: boolean,
): Promise<boolean> {
  const folder = resolvePointers(storageDir);
  const [names = [], namespace] = await Promise.all([
    readdir(folder).catch(ignore("no server has run yet")),
    readNamespace(),
  ]);
  const find = (key: string): string[] => names.filter((name) => name.startsWith(key)).map((one) => join(folder, one));
  const tryEach = async (pointers: string[], match: HookRequest["match"]): Promise<boolean> => {
    for (const pointer of pointers) if (await ask(pointer, { event, cwd: process.cwd(), wait, match })) return true;
    return false;
  };
  const listed = find(toProcessKey(pid, namespace));
  const own = listed.length > 1 ? await selectLive(listed) : listed;
  if (own.length > 1) return (await tryEach(own, "session")) || tryEach(own, "one of several");
  return (await tryEach(own, "only server")) || tryEach(find(toSessionKey(String(event.session_id))), "session");
}

/** Whether any entry names this agent. It searches the text, because parsing entries needs most of the mesh's code. */
async function isRegistered(storageDir: string, pid: number): Promise<boolean> {
  const { registry } = new Paths(storageDir);
  const mention = new RegExp(`"agentPid":${pid}\\b`);
  const names = await disk.list(registry);
  const search = async (): Promise<boolean> => {
    for (let name = names.pop(); name; name = names.pop()) {
      const bytes = await disk.read(join(registry, name)).catch(ignore("it is no entry of ours"));
      if (bytes && mention.test(bytes.toString())) return true;
    }
    return false;
  };
  return (await Promise.all(Array.from({ length: READERS }, search))).includes(true);
}

async function relay(pid: number, event: Record<string, unknown>, wait: boolean): Promise<void> {
  const storageDir = defaultStorageDir(process.env);
  const askOurs = (): Promise<boolean> => askServers(storageDir, pid, event, wait);
  if (await askOurs()) return;
  const loadEarlier = () => import("./earlier-server.js");
  const askEarlier = async (): Promise<boolean> =>
    (await isRegistered(storageDir, pid)) &&
    (await loadEarlier()).askEarlierServer(storageDir, event, wait, writeOutput);
  // A starting session may run its hooks before its server.
  if (wait && event.hook_event_name === "SessionStart")
    await (await loadEarlier()).retryAsServersJoin(storageDir, async () => (await askOurs()) || askEarlier());
  else await askEarlier();
}

/** Exit status 2 and any output both steer the agent, so a hook that finds no mail or no peer prints nothing. */
export async function hook({ wait = false }: { wait?: boolean }): Promise<void> {
  const refuse = (code: number): void => {
    process.stderr.on("error", ignore("nobody is left to read it")).write(USAGE);
    process.exitCode = code;
  };
  if (process.stdin.isTTY) return refuse(2);
  const timer = setTimeout(() => process.exit(), PATIENCE_MS).unref();
  const [text, pid] = await Promise.all([
    readInput().catch(ignore("there is then no event to pass on")),
    findAgentPid(),
  ]);
  if (text === undefined) return;
  const event = parseInput(text);
  if (!event) return refuse(1);
  // A scripted Claude Code has no idle time, and must not be kept from ending.
  if (wait && process.env.CLAUDE_CODE_ENTRYPOINT?.startsWith("sdk")) return;
  if (wait) clearTimeout(timer);
  await relay(pid, event, wait).catch(ignore("the mail stays queued, and any output would steer the agent"));
}
