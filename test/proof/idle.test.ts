import assert from "node:assert/strict";
import { createHook } from "node:async_hooks";
import childProcess from "node:child_process";
import { EventEmitter, once } from "node:events";
import fs from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { syncBuiltinESMExports } from "node:module";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import plugin from "opencode-peermesh";
import { scratch, until } from "../support/scratch.js";

const DIST = new URL("../../dist/", import.meta.url).pathname;
const SESSIONS = 40;
const BEATS = 10;
/** A sweep that was set for mail still runs once after that mail has settled. */
const OPTIONS = { toolsets: "all", heartbeatMs: 100, sweepMs: 200 };

Error.stackTraceLimit = 100;

/** The frames that are running, without those that only await them. */
const frames = (): string[] => (new Error().stack ?? "").split("\n").filter((line) => !line.includes("at async "));
const isOurs = (frame: string): boolean => frame.includes(DIST);

/** Tells of each call of these functions until the test ends, however they were imported. */
function spy(t: TestContext, owner: object, names: string[], onCall: (name: string) => void): void {
  for (const name of names) {
    const real = owner[name];
    if (typeof real !== "function") continue;
    owner[name] = new Proxy(real, {
      apply(target, self, args) {
        onCall(name);
        return Reflect.apply(target, self, args);
      },
    });
    t.after(() => {
      owner[name] = real;
      syncBuiltinESMExports();
    });
  }
  syncBuiltinESMExports();
}

/** The built plugin in a stand-in host that takes mail. Waits until the registry has an entry. */
async function start(t: TestContext, directory: string, storageDir: string) {
  const stored: string[] = [];
  const answer = async (data: unknown) => ({ data, response: { ok: true, status: 200 } });
  const client = {
    app: { log: () => answer(true) },
    tui: { showToast: () => answer(true) },
    session: {
      get: ({ path }) => answer({ id: path.id, title: "A session" }),
      prompt: ({ body }) => answer(stored.push(body.parts[0].text)),
    },
  };
  const entries = () => fs.promises.readdir(join(storageDir, "registry")).catch((): string[] => []);
  await mkdir(directory, { recursive: true });
  const hooks = await plugin.server({ client, directory } as never, { ...OPTIONS, storageDir });
  t.after(() => hooks.dispose());
  await until(async () => (await entries()).some((name) => name.endsWith(".json")), "the plugin to start");
  const call = (sessionID: string, name: string, args: unknown = {}) =>
    hooks.tool[name].execute(args, { sessionID, async ask() {} } as never) as Promise<string>;
  return {
    call,
    close: () => hooks.dispose(),
    idOf: async (session: string) => /^You are .*\(id (.+)\)/m.exec(await call(session, "list_agents"))?.[1],
    send: (from: string, to: unknown, message: string) => call(from, "send_message", { to, message, wake: false }),
    received: (text: string) => until(() => stored.some((shown) => shown.includes(text)), `"${text}" to be stored`),
  };
}

// This test comes first, so that nothing has been loaded for it by another.
test("after start, mail and tools make no synchronous call and never wait on the host's thread", async (t) => {
  const root = scratch(t);
  const mesh = join(root, "mesh");
  const skill = join(root, "app", ".opencode", "skills", "greet");
  await mkdir(join(skill, "scripts"), { recursive: true });
  await writeFile(join(skill, "SKILL.md"), "---\nname: greet\ndescription: Greets.\n---\nSay hello.\n");
  await writeFile(join(skill, "scripts", "hello.sh"), "echo hello there\n");
  const host = await start(t, join(root, "app"), mesh);

  const blocking: string[] = [];
  const note = (name: string): void => {
    const stack = frames();
    // Node reads a CommonJS package synchronously, even for `import()`. Our own `require` has our frame under it.
    const isLazyImport = stack.some((frame) => frame.includes("node:internal/modules/")) && !stack.some(isOurs);
    if (!isLazyImport) blocking.push(`${name} ${stack.find(isOurs) ?? stack.slice(4, 7).join("")}`);
  };
  for (const module of [fs, childProcess]) {
    const synchronous = Object.keys(module).filter((name) => name.endsWith("Sync"));
    spy(t, module, synchronous, note);
  }
  spy(t, Atomics, ["wait"], note);

  await host.send("ses_a", await host.idOf("ses_b"), "to a live session");
  await host.received("to a live session");

  const leaver = await start(t, join(root, "other"), mesh);
  const away = await leaver.idOf("ses_c");
  await leaver.close();
  const queued = await host.send("ses_a", away, "to an offline session");
  assert.match(queued, /^queued/);
  const returner = await start(t, join(root, "other"), mesh);
  await returner.idOf("ses_c");
  await returner.received("to an offline session");

  const uses: [tool: string, args: object, result: RegExp][] = [
    ["peer_message_status", { message_id: queued.split(" ").at(-1) }, /^(?!error)/],
    ["agentContext", { action: "appendNotepad", data: { content: "a note" } }, /^(?!.*"error")/s],
    ["agentContext", { action: "getNotepad" }, /a note/],
    ["taskTodos", { action: "create", todos: [{ content: "a task" }] }, /^(?!.*"error")/s],
    ["taskTodos", { action: "list" }, /a task/],
    ["loadSkill", { skillName: "greet", loadScripts: true }, /Say hello/],
    ["runSkillScript", { skillName: "greet", scriptPath: "hello.sh" }, /hello there/],
    ["listAgents", { filter: { name: "^b" } }, /"total"/],
  ];
  for (const [tool, args, result] of uses) assert.match(await host.call("ses_a", tool, args), result);
  await Promise.all([host.close(), returner.close()]);
  assert.deepEqual(blocking, []);

  fs.existsSync(root);
  assert.equal(blocking.length, 1, "a synchronous call is noticed");
});

test("an idle process with many sessions has one timer, and a heartbeat is one touch and one stat", async (t) => {
  // The plugin's own timer keeps no process alive.
  const keepAlive = setInterval(() => {}, 60_000);
  const timers = new Set<number>();
  let begun: string[] = [];
  const hook = createHook({
    init(id, type) {
      if (type === "PROMISE") return;
      const ours = frames().some(isOurs);
      if (ours && type === "Timeout") timers.add(id);
      if (ours || type.startsWith("FSREQ")) begun.push(type);
    },
    destroy: (id) => void timers.delete(id),
  }).enable();
  t.after(() => {
    hook.disable();
    clearInterval(keepAlive);
  });

  const root = scratch(t);
  const host = await start(t, join(root, "app"), join(root, "mesh"));
  const sessions = Array.from({ length: SESSIONS }, (_, n) => `ses_${n}`);
  const ids = await Promise.all(sessions.map(host.idOf));
  await Promise.all(sessions.map((session, n) => host.send(session, ids.at(n - 1), `mail ${n}.`)));
  for (const n of sessions.keys()) await host.received(`mail ${n}.`);

  const heart = new EventEmitter();
  let calls: string[] = [];
  spy(t, fs.promises, Object.keys(fs.promises), (name) => {
    if (name === "utimes") heart.emit("beat", { calls, begun });
    if (name === "utimes") [calls, begun] = [[], []];
    calls.push(name);
  });
  /** All that the process began from one heartbeat to the next. */
  const nextBeat = async () => (await once(heart, "beat", { signal: t.signal }))[0];
  const quiet = { calls: ["utimes", "stat"], begun: ["FSREQPROMISE", "FSREQPROMISE"] };

  // The sessions check on their entries until the registry has stood still for a second.
  const isStill = async () => Date.now() - (await fs.promises.stat(join(root, "mesh", "registry"))).mtimeMs > 1500;
  await until(async () => timers.size === 1 && (await isStill()), "one timer alone, and a registry at rest");
  for (let beat = 0; beat < 3; beat++) await nextBeat();
  for (let beat = 0; beat < BEATS; beat++) assert.deepEqual(await nextBeat(), quiet);
  assert.equal(timers.size, 1);
});
