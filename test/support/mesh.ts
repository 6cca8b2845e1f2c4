/** The mesh as real-host tests see it: sessions that are on it, and library clients as their cheap other side. */
import assert from "node:assert/strict";
import { readdir, readFile } from "node:fs/promises";
import { join as joinPath } from "node:path";
import { after, before } from "node:test";
import { join } from "opencode-peermesh/client";
import type { Host, HostOptions } from "./host.js";
import { until } from "./scratch.js";
import { World } from "./world.js";

type JoinOptions = NonNullable<Parameters<typeof join>[0]>;
type Received = Parameters<NonNullable<JoinOptions["onMessage"]>>[0];
export type Client = Awaited<ReturnType<typeof client>>;

const PATIENCE_MS = 20_000;
let clients = 0;

/** One world and one host for all tests of a file. The fields are set once the tests run. */
export function sharedHost(project: string, options: Partial<HostOptions> = {}) {
  const shared = {} as { world: World; host: Host };
  before(async () => {
    shared.world = await World.create();
    shared.host = await shared.world.host(project, options);
  });
  after(() => shared.world.close());
  return shared;
}

/** Joins the world's mesh from this process, by default under a fresh name, and collects what arrives. */
export async function client(world: World, options: JoinOptions = {}) {
  const name = options.name ?? `bot-${++clients}`;
  const inbox: Received[] = [];
  const onMessage = async (message: Received) => void inbox.push(message);
  const me = await join({ storageDir: world.meshDir, onMessage, ...options, name });
  world.onClose(() => me.close());
  return {
    me,
    name,
    inbox,
    /** Sends, and returns the message's id. A send that fails, fails the test. */
    async post(to: string, text: string, sendOptions?: Parameters<typeof me.send>[2]) {
      const { id, status, detail } = await me.send(to, text, sendOptions);
      assert.match(status, /^(delivered|queued|held)$/, `${status}: ${detail}`);
      return id as string;
    },
    received: (text: string) => until(() => inbox.find((m) => m.text === text), `${name} to get mail`, PATIENCE_MS),
    final: (id: string) => until(async () => (await me.status(id))?.final, `the final ACK of ${id}`, PATIENCE_MS),
    seen: (id: string) => until(async () => (await me.status(id))?.seen, `${id} to be seen`, PATIENCE_MS),
    /** The endpoint as this client's list shows it, offline ones included. */
    peer: async (id: string) => (await me.peers({ includeOffline: true })).find((peer) => peer.id === id),
  };
}

/** Asks the session who it is on the mesh. That takes a prompt, which also puts it there. */
export async function whoIs(host: Host, session: string) {
  const list = await host.callTool(session, "list_agents");
  const [, name, id] = /^You are "(.+)" \(id (session-[^)]+)\)/m.exec(list) ?? [];
  assert.ok(name && id, list);
  return { id, name };
}

/** A new session that is on the mesh: `session` is the host's id for it, and `id` is the mesh's. */
export async function agent(host: Host, options?: Parameters<Host["createSession"]>[0]) {
  const session = await host.createSession(options);
  return { session, ...(await whoIs(host, session)) };
}

export function trackingId(result: string) {
  const [, id] = /Tracking ID: (msg-[\w-]+)/.exec(result) ?? [];
  assert.ok(id, result);
  return id;
}

/** Has the session send a message, and waits for its delivery. The call's own result is `queued` if that takes 2 s. */
export async function deliver(host: Host, session: string, to: string, message: string) {
  const result = await host.callTool(session, "send_message", { to, message });
  if (result.startsWith("delivered")) return;
  assert.match(result, /^queued/);
  const status = () => host.callTool(session, "peer_message_status", { message_id: trackingId(result) });
  await until(async () => /final: delivered/.test(await status()), `the delivery of ${message}`, PATIENCE_MS);
}

export const occurrences = (text: string, part: string) => text.split(part).length - 1;

/** Everything in the session's user messages that goes to the model. */
export async function stored(host: Host, session: string) {
  const entries = await host.transcript(session);
  return entries.flatMap((entry) => (entry.role === "user" ? entry.sent : [])).join("\n");
}

export interface RegistryEntry {
  id: string;
  host: { socket: string; owner: { pid: number } };
}

/** The registry's entries for one process, with their files. */
export async function readProcessEntries(world: World, pid: number) {
  const folder = joinPath(world.meshDir, "registry");
  const files = (await readdir(folder)).filter((name) => name.endsWith(".json")).map((name) => joinPath(folder, name));
  const read = async (file: string) => ({ file, entry: JSON.parse(await readFile(file, "utf8")) as RegistryEntry });
  return (await Promise.all(files.map(read))).filter(({ entry }) => entry.host?.owner.pid === pid);
}
