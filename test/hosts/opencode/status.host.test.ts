/** What a session publishes in its registry entry, and the events that features get, for each way a turn can go. */
import assert from "node:assert/strict";
import { readFileSync, watch } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { callTarget } from "../../../src/delivery/connection-pool.js";
import { mailboxId } from "../../../src/mailbox/id.js";
import { MeshNode } from "../../../src/mesh/node.js";
import { readOptions } from "../../../src/mesh/options.js";
import type { SessionStatus } from "../../../src/registry/status.js";
import { IS_FAKE, VERSION } from "../../support/host.js";
import { agent, sharedHost } from "../../support/mesh.js";
import { call, type Reply } from "../../support/model.js";
import { PLUGIN } from "../../support/opencode-setup.js";
import { realHostTest } from "../../support/real-host.js";
import { until } from "../../support/scratch.js";

const shared = sharedHost("app", { ask: ["shell"], plugin: `${PLUGIN}/test/support/events-plugin` });
const SHELL = VERSION === 1 ? "bash" : "shell";
const PATIENCE_MS = 30_000;

const toId = (session: string) => mailboxId("session", session);

function readStatus(session: string): SessionStatus {
  return JSON.parse(readFileSync(join(shared.world.meshDir, "registry", `${toId(session)}.json`), "utf8")).status;
}

const waitForStatus = <T>(session: string, pick: (status: SessionStatus) => T) =>
  until(() => pick(readStatus(session)), `the status ${pick}`, PATIENCE_MS);

function listEvents(session: string, type: RegExp) {
  const lines = readFileSync(join(shared.world.home, "events.jsonl"), "utf8").split("\n").slice(0, -1);
  return lines.map((line) => JSON.parse(line)).filter((event) => event.sessionId === session && type.test(event.type));
}

const waitForEvent = (session: string, type: RegExp) =>
  until(() => listEvents(session, type)[0], `${type}`, PATIENCE_MS);
const waitForPermission = (session: string) =>
  until(async () => (await shared.host.permissions(session))[0], "a prompt", PATIENCE_MS);

/** How the session's first turn failed: a cause, or "interrupted". */
async function readFailures(session: string) {
  await waitForEvent(session, /turnEnded/);
  return listEvents(session, /turnFailed/).map(({ error }) => error ?? "interrupted");
}

let firstAgent: Promise<unknown> | undefined;

/** A prompt waits only a second for the mesh to open, and a tool waits until it has. So a tool goes first. */
async function createSession() {
  firstAgent ??= agent(shared.host);
  await firstAgent;
  return shared.host.createSession();
}

/** Starts a session's first turn, whose requests get `replies` in order. The last one repeats. */
async function start(...replies: Reply[]) {
  const session = await createSession();
  const next = () => (replies.length > 1 ? replies.shift() : replies[0]);
  const recover = shared.world.model.rule((request) => (request.session === session ? next() : undefined));
  await shared.host.prompt(session, "go", { wait: false, model: "other" });
  await until(() => shared.world.model.listRequests(session).length > 0, "a request", PATIENCE_MS);
  await until(async () => (await readEntry(session))?.status, "the session to join", PATIENCE_MS);
  return { session, recover };
}

async function withNode<T>(use: (node: MeshNode) => Promise<T>) {
  const { node, leave } = await MeshNode.join(
    readOptions({ storageDir: shared.world.meshDir }, {}).options,
    assert.fail,
  );
  return use(node).finally(leave);
}

const readEntry = (session: string) => withNode((node) => node.registry.read(toId(session)));

const peek = (session: string) =>
  withNode(async ({ connections }) => {
    const { link } = await until(() => connections.findHolder(toId(session)), "a holder", PATIENCE_MS);
    return (await callTarget(link, toId(session), "peek", null, PATIENCE_MS)).value;
  });

/** Waits until the usage of the first session is the sum of the host's figures for all of them. */
async function assertUsage(...sessions: string[]) {
  const totals = await Promise.all(sessions.map((session) => shared.host.totals(session)));
  const sum = (pick: (one: (typeof totals)[number]) => number) => totals.reduce((all, one) => all + pick(one), 0);
  const input = sum(({ tokens }) => tokens.input + tokens.cache.read + tokens.cache.write);
  const usage = await waitForStatus(sessions[0], ({ usage }) => usage?.input === input && usage);
  assert.equal(
    usage.output,
    sum(({ tokens }) => tokens.output + tokens.reasoning),
  );
  assert.ok(Math.abs(usage.cost - sum(({ cost }) => cost)) < 1e-12, JSON.stringify([usage, totals]));
}

async function startSubagent(command: string) {
  const { host } = shared;
  const session = await createSession();
  await host.prompt(session, host.subagentCall(host.shellCall(command)), { wait: false, model: "other" });
  return { session, open: await waitForPermission(session) };
}

test("a whole answer gives its usage, its last words and its text", async () => {
  const text = "Done.\nAll \u001b[31mtests pass.\n```";
  const { session } = await start({ text, tokens: { input: 1000, output: 100, cached: 300, reasoning: 20 } });
  assert.deepEqual((await waitForEvent(session, /usageRead/)).usage, { input: 1000, output: 100, cost: 0.0036 });
  await assertUsage(session);
  assert.equal(await waitForStatus(session, ({ doing }) => doing), "All ␛[31mtests pass.");
  assert.deepEqual(await readFailures(session), []);
  assert.equal((await waitForEvent(session, /stepEnded/)).isWhole, true);
  assert.deepEqual(await peek(session), { answer: text.replace("\u001b", "␛") });
});

test("a figure that the host does not have is absent", async () => {
  const { session, recover } = await start({ text: "ok", tokens: null });
  assert.equal((await waitForEvent(session, /usageRead/)).usage, undefined);
  assert.equal(readStatus(session).usage, undefined);
  recover();
  await shared.host.prompt(session, "on a model with no price", { model: "main" });
  assert.deepEqual(await waitForStatus(session, ({ usage }) => usage), { input: 1, output: 1 });
});

test("a subagent's prompt, tool and usage show on its caller", async () => {
  const before = Date.now();
  const { session, open } = await startSubagent("touch built");
  const { since, ...prompt } = await waitForStatus(session, ({ prompt }) => prompt);
  assert.deepEqual(prompt, { kind: "permission", cause: `${SHELL}: touch built` });
  assert.ok(since >= before && since <= Date.now());
  await waitForStatus(session, ({ doing }) => doing === `${SHELL}: touch built`);
  await shared.host.replyPermission(open, "once");
  await waitForEvent(session, /turnEnded/);
  await waitForStatus(session, ({ prompt, doing }) => !prompt && doing === "ok");
  assert.deepEqual(
    listEvents(session, /^tool/).map(({ type }) => type),
    ["toolStarted", "toolStarted", "toolEnded", "toolEnded"],
  );
  await assertUsage(session, open.session);
});

test("Esc at a prompt clears the prompt and the tool, and is no failure", async () => {
  const { session } = await start({ tool: SHELL, args: { command: "touch never", description: "Touch" } });
  await waitForStatus(session, ({ prompt, doing }) => prompt && doing);
  await shared.host.abort(session);
  await waitForStatus(session, ({ prompt, doing, failure }) => !prompt && !doing && !failure);
  assert.equal(listEvents(session, /toolEnded/).length, 1);
});

realHostTest("a question shows with its words", async () => {
  const questions = [{ question: "Which\ndatabase?", header: "DB", options: [{ label: "a", description: "b" }] }];
  const { session } = await start({ tool: "question", args: { questions } });
  const { kind, cause } = await waitForStatus(session, ({ prompt }) => prompt);
  assert.deepEqual([kind, cause], ["question", "Which database?"]);
  await shared.host.abort(session);
  await waitForStatus(session, ({ prompt }) => !prompt);
});

test("a worker's prompt and usage are its own", async () => {
  const { host, world } = shared;
  const { session } = await agent(host);
  const args = { name: "builder", prompt: host.shellCall("touch by-worker") };
  await host.prompt(session, call("spawn_agent", args), { model: "other" });
  const open = await waitForPermission(session);
  await waitForStatus(open.session, ({ prompt }) => prompt);
  assert.equal(readStatus(session).prompt, undefined);
  await host.replyPermission(open, "once");
  await world.model.read(session, "Your worker");
  await host.idle(session);
  for (const one of [session, open.session]) await assertUsage(one);
});

test("a rate limit shows its cause and the next try, and Esc then is an interrupt", async () => {
  const { session } = await start({ status: 429, retryAfterSeconds: 3600, message: "Try again\nin an hour" });
  const { cause, nextAt } = await waitForStatus(session, ({ retry }) => retry);
  assert.equal(cause, "Try again in an hour");
  // OpenCode 2 waits 15 minutes at most.
  assert.ok(nextAt > Date.now() + 10 * 60_000);
  await shared.host.abort(session);
  assert.deepEqual(await readFailures(session), ["interrupted"]);
  await waitForStatus(session, ({ retry, failure }) => !retry && !failure);
});

test("a retry is over when the next request leaves", async () => {
  const { session } = await start({ status: 429, retryAfterSeconds: 1 });
  const gate = shared.world.model.gate(session);
  await gate.reached();
  await waitForEvent(session, /statusChanged/);
  await waitForStatus(session, ({ retry }) => !retry);
  await shared.host.abort(session);
  gate.open();
});

test("a refused key is a failure until the next turn", async () => {
  const { session, recover } = await start({ status: 401, message: "Bad key" });
  assert.deepEqual(await readFailures(session), ["Bad key"]);
  assert.equal((await waitForStatus(session, ({ failure }) => failure)).cause, "Bad key");
  assert.deepEqual(await peek(session), {});
  recover();
  await shared.host.prompt(session, "again");
  await waitForStatus(session, ({ failure }) => !failure);
});

test("an overflow fails the turn if the compaction fails too, and only then", async () => {
  const { host, world } = shared;
  const [{ session }, saved] = [await agent(host), await agent(host)];
  world.model.overflow(session);
  await host.prompt(session, "too long");
  assert.match((await waitForEvent(session, /turnFailed/)).error, /maximum context length/);
  assert.match((await waitForStatus(session, ({ failure }) => failure)).cause, /maximum context length/);

  const remove = world.model.rule((request) => {
    if (request.session !== saved.session) return undefined;
    remove();
    return { status: 400, code: "context_length_exceeded", message: "This model's maximum context length is 1000." };
  });
  await host.prompt(saved.session, "too long once");
  await until(() => listEvents(saved.session, /turnEnded/)[1], "the second turn's end", PATIENCE_MS);
  assert.deepEqual([world.model.listSummaries(saved.session).length, await readFailures(saved.session)], [1, []]);
});

test("an answer that the provider cuts off is not whole", async () => {
  const { session } = await start({ text: "The first half", finish: "length" });
  await waitForEvent(session, /turnEnded/);
  assert.equal(listEvents(session, /stepEnded/).at(-1).isWhole, false);
});

test("a stream that hangs has given output, and deleting its session is an interrupt", async () => {
  const { session } = await start({ text: "The first half", finish: "hang" });
  await waitForEvent(session, /modelOutput/);
  await shared.host.deleteSession(session);
  assert.deepEqual(await readFailures(session), ["interrupted"]);
  assert.deepEqual(listEvents(session, /stepEnded/), []);
});

test("the tokens of a streaming answer do not rewrite the entry", async (t) => {
  const { host, world } = shared;
  const { session, id } = await agent(host);
  let writes = 0;
  const watcher = watch(join(world.meshDir, "registry"), (_, name) => {
    if (name === `${id}.json`) writes += 1;
  });
  t.after(() => watcher.close());
  const text = `${"word ".repeat(500)}end`;
  world.model.rule((request) => (request.session === session ? { text, finish: "hang" } : undefined));
  await host.prompt(session, "<stream>", { wait: false });
  await world.model.read(session, "<stream>");
  // A later turn is over only after the host has read that stream.
  await agent(host);
  await host.abort(session);
  await waitForEvent(session, /turnFailed/);
  const outputs = listEvents(session, /modelOutput/).length;
  assert.ok(writes > 0 && writes < 20 && outputs < 50, `${writes} writes, ${outputs} events`);
});

test("an answer for a deleted session brings no error of the host's database", async () => {
  const { host, world } = shared;
  const session = await host.createSession();
  const gate = world.model.gate(session);
  await host.prompt(session, "go", { wait: false });
  await gate.reached();
  await host.deleteSession(session);
  gate.open();
  // A later turn is over only after the host has dealt with that answer.
  await agent(host);
  assert.deepEqual(await readFailures(session), ["interrupted"]);
});

test("after a reload, a prompt or a retry shows only if the host still has it", async () => {
  const { host } = shared;
  const { session } = await startSubagent("touch late");
  await waitForStatus(session, ({ prompt }) => prompt);
  const limited = (await start({ status: 429, retryAfterSeconds: 3600 })).session;
  const retry = await waitForStatus(limited, ({ retry }) => retry);
  await host.reload();
  // A reload ends the turns of OpenCode 1, and not those of OpenCode 2.
  await waitForStatus(limited, (status) => status.retry?.since === (VERSION === 1 ? undefined : retry.since));
  await host.abort(limited);
  const isTrue = async () => {
    const { status, state } = await readEntry(session);
    const isOpen = (await host.permissions(session)).length > 0;
    return Boolean(status.prompt) === isOpen && (!isOpen || state === "needs user");
  };
  await until(isTrue, "the prompt to be as the host has it", PATIENCE_MS);
  await host.abort(session);
  await waitForStatus(session, ({ prompt }) => !prompt);
});

test("usage, failure and the last answer outlast a compaction and a restart", async () => {
  const { host, world } = shared;
  const { session, open } = await startSubagent("touch kept");
  await host.replyPermission(open, "once");
  await host.idle(session);
  await host.compact(session);
  await assertUsage(session, open.session);
  assert.deepEqual(await peek(session), { answer: "ok" });
  const replies: Reply[] = [{ text: "The last answer" }, { status: 401, message: "Bad key" }];
  world.model.rule((request) => (request.session === session ? replies.shift() : undefined));
  for (const text of ["answer", "fail"]) await host.prompt(session, text, { model: "other" });
  const failure = await waitForStatus(session, ({ failure }) => failure);

  await (IS_FAKE ? host.stop() : host.kill());
  await host.restart();
  await host.command(session, "peers");
  assert.deepEqual(await peek(session), { answer: "The last answer" });
  await waitForStatus(session, ({ doing }) => doing === "The last answer");
  assert.deepEqual(readStatus(session).failure, failure);
  await host.prompt(session, "more", { model: "other" });
  await assertUsage(session, open.session);
});
