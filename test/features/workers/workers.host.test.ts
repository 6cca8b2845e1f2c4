import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { VERSION } from "../../support/host.js";
import { agent, client, occurrences, sharedHost, stored } from "../../support/mesh.js";
import { call, type Reply } from "../../support/model.js";
import { until } from "../../support/scratch.js";

const shared = sharedHost("crew", {
  options: { maxHops: 4, inboundPolicy: "hold", peerPermissions: "deny" },
  ask: ["shell"],
});
const PATIENCE_MS = 30_000;
const write = (path: string) => call("write", { [VERSION === 1 ? "filePath" : "path"]: path, content: "text" });

async function setUp() {
  const { world, host } = shared;
  const { model } = world;
  const me = await agent(host);
  const use = async (tool: string, args: object, session = me.session) =>
    JSON.parse(await host.callTool(session, tool, args));
  /** Mail may start a turn at any time, so the result is taken from the request that follows the call. */
  const spawn = async (args: object, options = {}) => {
    const from = model.listRequests(me.session).length;
    const results = (request) => request?.messages.filter(({ role }) => role === "tool") ?? [];
    const before = results(model.listRequests(me.session).at(-1)).length;
    await host.prompt(me.session, call("spawn_agent", args), options);
    const result = JSON.parse(results(model.listRequests(me.session).slice(from).at(-1))[before].text);
    assert.ok(result.success, result.error);
    return result;
  };
  const answering = (name: string, reply: () => Reply | Promise<Reply>) =>
    model.rule(({ userText }) => (userText.startsWith(`You are "${name}`) ? reply() : undefined));
  const heard = async (text: string) => {
    const { userText } = await model.read(me.session, text);
    await host.idle(me.session);
    return userText;
  };
  return { world, host, model, use, spawn, answering, heard, ...me };
}

test("a worker runs on its parent's model, and each turn's answer comes once, past a policy that holds", async () => {
  const { host, model, session, spawn, answering, heard } = await setUp();
  let turns = 0;
  answering("scout", () => ({ text: `finding ${++turns}` }));
  const worker = await spawn({ prompt: "Look around", name: "scout" }, { model: "other" });
  assert.equal(worker.name, "scout");
  await heard("finding 1");
  assert.equal(model.listRequests(worker.session_id)[0].model, "other");
  await host.callTool(session, "send_message", { to: "scout", message: "Once more" });
  await heard("finding 2");
  const all = await stored(host, session);
  assert.deepEqual([occurrences(all, "finding 1"), occurrences(all, "finding 2")], [1, 1]);
});

test("a failure is reported with its cause, and a long answer is cut to the message limit", async () => {
  const { spawn, answering, heard } = await setUp();
  answering("unlucky", () => ({ status: 401 }));
  answering("wordy", () => ({ text: "é".repeat(9000) }));
  await spawn({ prompt: "Try", name: "unlucky" });
  assert.match(await heard("has failed"), /has failed: .*401/);
  await spawn({ prompt: "Talk", name: "wordy" });
  await heard("Cut to the message limit");
});

test("a Plan session's worker cannot edit, whatever agent it names, and a read-only agent stays so", async () => {
  for (const [parent, named, writes] of [
    ["plan", undefined, false],
    ["plan", "build", false],
    ["build", "explore", false],
    ["build", "general", true],
  ] as const) {
    const { host, spawn, heard } = await setUp();
    const file = join(host.directory, `${parent}-${named}.txt`);
    await spawn({ prompt: write(file), agent: named }, { agent: parent });
    await heard("Your worker");
    assert.equal(existsSync(file), writes, file);
  }
});

test("a rule of the parent's session binds its worker", async () => {
  const { host, session, spawn, heard } = await setUp();
  const [path, body] =
    VERSION === 1
      ? [`/session/${session}`, { permission: [{ permission: "edit", pattern: "*secret*", action: "deny" }] }]
      : [`/api/session/${session}`, { permissions: [{ action: "edit", resource: "*secret*", effect: "deny" }] }];
  await (host as unknown as { api(...request: unknown[]): Promise<unknown> }).api("PATCH", path, body);
  const files = ["open.txt", "secret.txt"].map((name) => join(host.directory, name));
  await spawn({ prompt: files.map(write).join("\n"), agent: "general" });
  await heard("Your worker");
  assert.deepEqual(files.map(existsSync), [true, false]);
});

test("bad orders are refused: a taken or bad name, an unknown agent, a worker's worker, someone else's worker", async () => {
  const { world, model, use, spawn, heard } = await setUp();
  const bot = await client(world);
  assert.match((await use("spawn_agent", { prompt: "x", name: bot.name })).error, /is taken/);
  assert.match((await use("spawn_agent", { prompt: "x", name: "../up" })).error, /cannot be a name/);
  assert.match((await use("spawn_agent", { prompt: "x", agent: "nobody" })).error, /no agent "nobody".*build/);
  assert.match((await use("spawn_agent", { prompt: " " })).error, /empty/);
  const worker = await spawn({ prompt: call("spawn_agent", { prompt: "x" }) });
  await heard("Your worker");
  assert.match(model.listRequests(worker.session_id)[1].news, /workers start no workers/);
  const stranger = await setUp();
  assert.match((await stranger.use("interrupt_agent", { agent_id: worker.name })).error, /not your worker/);
  assert.match((await use("interrupt_agent", { agent_id: "nobody" })).error, /no worker "nobody"/);
});

test("eight work at once, and an interrupt makes room", async () => {
  const { host, session, use, answering } = await setUp();
  answering("slow", () => new Promise(() => {}));
  const names = Array.from({ length: 8 }, (_, n) => `slow-${n}`);
  await host.prompt(session, names.map((name) => call("spawn_agent", { prompt: "Wait", name })).join("\n"));
  assert.match((await use("spawn_agent", { prompt: "Wait", name: "slow-8" })).error, /8 workers at once/);
  assert.equal((await use("interrupt_agent", { agent_id: "slow-0" })).was_working, true);
  const { agent_id } = await use("spawn_agent", { prompt: "Wait", name: "slow-8" });
  assert.equal((await use("interrupt_agent", { agent_id })).was_working, true);
  await host.prompt(session, names.map((name) => call("interrupt_agent", { agent_id: name })).join("\n"));
  assert.doesNotMatch(await stored(host, session), /Your worker/);
});

test("a worker's permission prompt shows its idle parent as needing the user, until the worker is stopped", async () => {
  const { world, host, session, id, use, spawn } = await setUp();
  const bot = await client(world);
  const state = (wanted: string) => until(async () => (await bot.peer(id))?.state === wanted, wanted, PATIENCE_MS);
  const { name } = await spawn({ prompt: host.shellCall("touch never"), worktree: true });
  await state("needs user");
  await host.prompt(session, "A turn of the parent's ends meanwhile");
  await state("needs user");
  await use("interrupt_agent", { agent_id: name });
  await state("idle");
});

test("peerPermissions answers the prompts of a worker that mail started", async () => {
  const { host, model, session, spawn, answering, heard } = await setUp();
  answering("first", () => ({ text: "go on" }));
  model.rule((request) =>
    request.session === session && request.news.includes("go on")
      ? { tool: "spawn_agent", args: { prompt: host.shellCall("touch refused") } }
      : undefined,
  );
  await spawn({ prompt: "Say", name: "first" });
  await heard("was refused");
  assert.equal(existsSync(join(host.directory, "refused")), false);
});

test("a parent that answers every report is stopped by the hop limit", async () => {
  const { world, model, session, spawn, answering } = await setUp();
  const bot = await client(world);
  answering("echo", () => ({ text: "ping" }));
  model.rule((request) =>
    request.session === session && request.news.includes("ping")
      ? { tool: "send_message", args: { to: "echo", message: "pong" } }
      : undefined,
  );
  const worker = await spawn({ prompt: "Say", name: "echo" });
  const stopped = () => model.listRequests(session).some(({ news }) => /^(held|refused)/im.test(news));
  await until(stopped, "the chain to end", PATIENCE_MS);
  assert.equal(model.listRequests(worker.session_id).length, 4);
  assert.ok(await bot.peer(worker.agent_id));
});

test("a worktree keeps a worker's files apart, is named in its report, and outlasts an interrupt", async () => {
  const { world, host, use, spawn, heard } = await setUp();
  const git = async (...args: string[]) =>
    (await promisify(execFile)("git", args, { cwd: host.directory, env: world.env })).stdout;
  await mkdir(join(host.directory, ".opencode"), { recursive: true });
  await writeFile(join(host.directory, ".opencode", "notes.md"), "A tracked file in the config folder.\n");
  await world.git(host.directory, "add", ".opencode/notes.md");
  await world.git(host.directory, "commit", "--message", "Track a config folder");
  const before = await git("status", "--porcelain");
  const { branch, worktree, agent_id } = await spawn({ prompt: write("own.txt"), name: "apart", worktree: true });
  assert.ok((await heard("Your worker")).includes(`Branch ${branch}, in ${worktree}: 1 path not committed`));
  assert.equal(await git("status", "--porcelain"), before);
  const there = (await (await client(world)).me.peers()).filter(({ directory }) => directory === worktree);
  assert.deepEqual(
    there.map(({ id }) => id),
    [agent_id],
  );
  assert.equal((await use("interrupt_agent", { agent_id })).was_working, false);
  assert.equal(await readFile(join(worktree, "own.txt"), "utf8"), "text");
  assert.ok((await git("branch")).includes(branch));
});

test("an interrupt ends a worker's question, and frees its todo and its files", async () => {
  const { host, model, id, use, spawn, heard } = await setUp();
  await use("taskTodos", { action: "create", todos: [{ id: "job", content: "Do it" }] });
  const steps = [
    call("taskTodos", { action: "claim" }),
    call("reserve_files", { paths: ["held.txt"] }),
    call("send_message", { to: id, message: "Which way?", wait_seconds: 600 }),
  ];
  const worker = await spawn({ prompt: steps.join("\n") });
  // The question's own text is in the parent's prompt already.
  await heard("It is waiting for your reply");
  const attempts = async () => [
    (await use("taskTodos", { action: "claim" })).todos?.length === 1,
    (await use("reserve_files", { paths: ["held.txt"] })).success,
  ];
  assert.deepEqual(await attempts(), [false, false]);
  await use("interrupt_agent", { agent_id: worker.session_id });
  assert.deepEqual(await attempts(), [true, true]);
  assert.equal(await host.status(worker.session_id), "idle");
  assert.equal(model.listRequests(worker.session_id).length, 3);
});

test("a worker that is at work during a reload still reports, under its name", async () => {
  const { host, model, session, spawn, answering, heard } = await setUp();
  let resolve = (_: Reply) => {};
  const promise = new Promise<Reply>((settle) => {
    resolve = settle;
  });
  answering("steady", () => promise);
  const worker = await spawn({ prompt: "Wait", name: "steady" });
  await model.read(worker.session_id, "Wait");
  await host.reload();
  await host.prompt(session, "Still here");
  resolve({ text: "done" });
  assert.match(await heard("Your worker"), /from "steady"/);
});

test("both schemas take at most 957 bytes of a request", async (t) => {
  const { model, session } = await setUp();
  const tools = model.listRequests(session)[0].tools.filter(({ name }) => /^(spawn|interrupt)_agent$/.test(name));
  const bytes = Buffer.byteLength(JSON.stringify(tools.map((tool) => ({ type: "function", function: tool }))));
  t.diagnostic(`${bytes} bytes`);
  assert.ok(tools.length === 2 && bytes <= 957, `${bytes}`);
});

test("a worker's report answers its parent's question, and a group's mail leaves an idle worker idle", async () => {
  const { host, model, session, spawn, answering, heard } = await setUp();
  let turns = 0;
  answering("sage", () => ({ text: `wisdom ${++turns}` }));
  const worker = await spawn({ prompt: "Think", name: "sage" });
  await heard("wisdom 1");
  assert.match(
    await host.callTool(session, "send_message", { to: "@project", message: "News" }),
    /"sage": (delivered|queued)/,
  );
  assert.match(
    await host.callTool(session, "send_message", { to: "sage", message: "More?", wait_seconds: 60 }),
    /wisdom 2/,
  );
  assert.equal(model.listRequests(worker.session_id).length, 2);
});
