/**
 * What the plugin relies on in a host. The same tests run on the fake and on OpenCode, so a fake that differs fails
 * here. When the plugin comes to rely on something new, add it here and then to test/support/fake/.
 */
import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { type Host, VERSION } from "../support/host.js";
import { writeCall } from "../support/loop-project.js";
import { agent, client, occurrences, stored } from "../support/mesh.js";
import { call } from "../support/model.js";
import { PLUGIN } from "../support/opencode-setup.js";
import { until } from "../support/scratch.js";
import { World } from "../support/world.js";

let world: World;
let host: Host;

const recordFile = () => join(world.root, "recorded.jsonl");

before(async () => {
  world = await World.create();
  writeFileSync(recordFile(), "");
  const plugin = [PLUGIN, [`${PLUGIN}/test/support/recording-plugin.mjs`, { file: recordFile() }]];
  const config = VERSION === 1 ? { plugin, compaction: { tail_turns: 0 } } : {};
  host = await world.host("app", { ask: ["shell"], config });
});
after(() => world.close());

const listTools = async (session: string) => (await host.transcript(session)).flatMap(({ tools }) => tools);
const waitForPermission = (session: string) => until(async () => (await host.permissions(session))[0], "a prompt");

/** Starts a turn whose first model request stays unanswered until the gate opens. */
async function holdTurn(session: string, text = "work") {
  const gate = world.model.gate(session);
  await host.prompt(session, text, { wait: false });
  await gate.reached();
  return gate;
}

describe("every host", () => {
  test("a message wakes an idle session with its agent and model, and the reply comes back", async () => {
    const [{ session, id }, bot] = [await agent(host), await client(world)];
    await host.prompt(session, "only plan", { agent: "plan", model: "other" });
    await bot.seen(await bot.post(id, call("send_message", { to: bot.name, message: "<reply>" })));
    await bot.received("<reply>");
    await host.idle(session);
    const { agent: ranAs, model } = (await host.transcript(session)).at(-1);
    assert.deepEqual([ranAs, model], ["plan", "other"]);
  });

  test("a message during a turn is in the next model request, once", async () => {
    const [{ session, id }, bot] = [await agent(host), await client(world)];
    const gate = await holdTurn(session);
    assert.equal(await host.status(session), "busy");
    const before = world.model.listRequests(session).length;
    const sent = await bot.post(id, "<mid-turn>");
    await bot.final(sent);
    gate.open();
    await bot.seen(sent);
    await host.idle(session);
    const later = world.model.listRequests(session).slice(before);
    assert.deepEqual(
      later.map(({ userText }) => occurrences(userText, "<mid-turn>")),
      [1],
    );
  });

  test("a worker writes a file in a session of its own, and reports to its parent", async () => {
    const { session } = await agent(host);
    await host.prompt(session, call("spawn_agent", { prompt: writeCall("by-worker.txt", "text") }));
    await world.model.read(session, "Your worker");
    assert.equal(readFileSync(join(host.directory, "by-worker.txt"), "utf8"), "text");
  });

  test("a command of ours answers without a model request", async () => {
    const session = await host.createSession();
    assert.match(await host.command(session, "peers"), /You are/);
    assert.deepEqual(world.model.listRequests(session), []);
  });

  test("a subagent's permission prompt keeps its parent busy until it is answered", async () => {
    const session = await host.createSession();
    await host.prompt(session, host.subagentCall(host.shellCall("touch allowed")), { wait: false });
    const open = await waitForPermission(session);
    assert.notEqual(open.session, session);
    assert.deepEqual([await host.status(session), existsSync(join(host.directory, "allowed"))], ["busy", false]);
    await host.replyPermission(open, "once");
    await host.idle(session);
    assert.ok(existsSync(join(host.directory, "allowed")));
  });

  test("a session's totals count no token twice, leave out its children, and keep growing after a compaction", async () => {
    const session = await host.createSession();
    const tokens = { input: 1000, output: 100, cached: 300, reasoning: 20 };
    world.model.rule((request) => (request.session === session ? { text: "ok", tokens } : undefined));
    await host.prompt(session, "go", { model: "other" });
    await host.prompt(await host.createSession({ parent: session }), "go");
    const totals = await host.totals(session);
    assert.deepEqual(totals.tokens, { input: 700, output: 80, reasoning: 20, cache: { read: 300, write: 0 } });
    assert.equal(totals.cost, 0.0036);
    await host.compact(session);
    assert.equal((await host.totals(session)).tokens.input, 701);
  });

  test("Plan cannot write", async () => {
    const session = await host.createSession();
    await host.prompt(session, writeCall("by-plan.txt", "text"), { agent: "plan" });
    assert.equal(existsSync(join(host.directory, "by-plan.txt")), false);
  });

  test("an undone turn comes back with redo, and a new prompt discards it", async () => {
    const session = await host.createSession();
    for (const text of ["<first>", "<second>"]) await host.prompt(session, text);
    await host.undo(session);
    await host.redo(session);
    await host.prompt(session, "<third>");
    await host.undo(session);
    await host.prompt(session, "<fourth>");
    assert.deepEqual((await stored(host, session)).match(/<(first|second|third|fourth)>/g), [
      "<first>",
      "<second>",
      "<fourth>",
    ]);
  });
});

if (VERSION === 1) describe("OpenCode 1's API, hooks and events", declareVersion1Tests);

function declareVersion1Tests() {
  const api = (method: string, path: string, body?: object) =>
    (host as unknown as { api(...request: unknown[]): ReturnType<typeof JSON.parse> }).api(method, path, body);
  const store = (session: string, fields: object) =>
    api("POST", `/session/${session}/message`, { noReply: true, ...fields });
  const text = (text: string, fields = {}) => ({ type: "text", text, ...fields });

  function readRecords(session?: string) {
    const lines = readFileSync(recordFile(), "utf8").split("\n").slice(0, -1);
    return lines
      .map((line) => JSON.parse(line))
      .filter((one) => (one.sessionID ?? one.part?.sessionID ?? one.info?.sessionID ?? one.info?.id) === session);
  }

  const waitForRecord = (session: string, type: string, matches = (_) => true) =>
    until(() => readRecords(session).find((one) => one.type === type && matches(one)), type);

  /** The records that the plugin follows, as words, up to the end of the session's first turn. */
  async function traceTurn(session: string) {
    await waitForRecord(session, "session.status", ({ status }) => status.type === "idle");
    const words = readRecords(session).flatMap(({ type, status, error, reply, part }) => {
      if (type === "session.status") return status.type;
      if (type === "message.part.updated") return /^(completed|error)$/.exec(part.state?.status)?.[0] ?? [];
      if (type === "session.error") return error.name;
      if (type === "permission.replied") return reply;
      return /^(chat\.message|transform|compacting|tool\.\w+|permission\.asked)$/.test(type) ? type : [];
    });
    // "busy" is repeated at moments that differ.
    const turn = words.slice(0, words.indexOf("idle") + 1);
    return turn.filter((word, at) => word !== "busy" || at === turn.indexOf("busy"));
  }

  test("noReply stores without a turn; the model gets synthetic parts and the screen gets ignored ones", async () => {
    const session = await host.createSession();
    await assert.rejects(api("GET", `/session/${session}/message/msg_parts`), /404/);
    const parts = [text("<screen>", { ignored: true }), text("<model>", { synthetic: true })];
    await store(session, { messageID: "msg_parts", parts });
    assert.equal((await api("GET", `/session/${session}/message/msg_parts`)).parts.length, 2);
    assert.deepEqual([await host.status(session), world.model.listRequests(session)], ["idle", []]);
    await host.prompt(session, "go");
    assert.deepEqual(world.model.listRequests(session)[0].userText.match(/<(screen|model)>/g), ["<model>"]);
  });

  test("a repeated id keeps the message's place, renews its time, and doubles only the parts without an id", async () => {
    const session = await host.createSession();
    const repeated = { messageID: "msg_twice", parts: [text("<a>", { id: "prt_twice" }), text("<b>")] };
    for (const fields of [repeated, { parts: [text("<c>")] }, repeated]) await store(session, fields);
    const [first, second] = (await host.transcript(session)).map(({ sent }) => sent.split("\n").sort());
    assert.deepEqual([first, second], [["<a>", "<b>", "<b>"], ["<c>"]]);
    const times = (await api("GET", `/session/${session}/message`)).map(({ info }) => info.time.created);
    assert.ok(times[0] > times[1], times.join());
  });

  test("a wake under an answered message's id and time costs no model request, and one under a new id does", async () => {
    const session = await host.createSession();
    // The recording plugin keeps the time of an id that ends in "_old", as ours does for mail.
    await store(session, { messageID: "msg_old", parts: [text("mail")] });
    const counts = [];
    for (const messageID of ["msg_old", "msg_old", "msg_new", "msg_old"]) {
      await api("POST", `/session/${session}/message`, { messageID, parts: [] });
      counts.push(world.model.listRequests(session).length);
    }
    assert.deepEqual(counts, [1, 1, 2, 2]);
  });

  test("a message that names no agent turns Plan into Build, and keeps the model", async () => {
    const session = await host.createSession();
    const readChoice = () => api("GET", `/session/${session}`).then(({ agent, model }) => [agent, model.id]);
    await host.prompt(session, "only plan", { agent: "plan", model: "other" });
    assert.deepEqual(await readChoice(), ["plan", "other"]);
    await store(session, { parts: [text("mail")] });
    assert.deepEqual(await readChoice(), ["build", "other"]);
  });

  test("any write during an undo deletes the undone messages", async () => {
    const session = await host.createSession();
    await host.prompt(session, "<undone>");
    await host.undo(session);
    await waitForRecord(session, "session.updated", ({ info }) => info.revert);
    assert.equal(await stored(host, session), "<undone>");
    await store(session, { parts: [text("<mail>")] });
    assert.equal(await stored(host, session), "<mail>");
    assert.ok(!(await api("GET", `/session/${session}`)).revert);
  });

  test("a turn calls the hooks in order, and what transform adds is sent but not stored", async () => {
    const session = await host.createSession();
    await host.prompt(session, host.shellCall("false"), { wait: false });
    await host.replyPermission(await waitForPermission(session), "once");
    assert.equal(
      (await traceTurn(session)).join(" "),
      "chat.message busy transform tool.before permission.asked once tool.after completed transform idle",
    );
    assert.equal((await waitForRecord(session, "tool.after")).exit, 1);
    assert.equal(occurrences(world.model.listRequests(session)[1].userText, "<added to the request>"), 1);
    assert.doesNotMatch(await stored(host, session), /<added/);
    const texts = readRecords(session).filter(({ part }) => part?.type === "text");
    assert.deepEqual([texts[0].part.time, Boolean(texts.at(-1).part.time)], [undefined, true]);
  });

  test("a rejected permission ends the turn with no error event", async () => {
    const session = await host.createSession();
    await host.prompt(session, host.shellCall("true"), { wait: false });
    await host.replyPermission(await waitForPermission(session), "reject");
    assert.deepEqual((await traceTurn(session)).slice(-4), ["permission.asked", "reject", "error", "idle"]);
  });

  test("Esc and a failed request each send an error before idle, and leave a later message unanswered", async () => {
    for (const error of ["MessageAbortedError", "APIError"]) {
      const session = await host.createSession();
      const recover = world.model.fail(session);
      const gate = await holdTurn(session);
      await store(session, { parts: [text("mail")] });
      if (error === "APIError") gate.open();
      else await host.abort(session);
      assert.deepEqual((await traceTurn(session)).slice(-2), [error, "idle"]);
      assert.equal(world.model.listRequests(session).length, 1);
      recover();
    }
  });

  test("a rate limit is a status with the next try, and Esc then sends no error", async () => {
    const session = await host.createSession();
    world.model.rule((request) => (request.session === session ? { status: 429, retryAfterSeconds: 3600 } : undefined));
    await host.prompt(session, "go", { wait: false });
    const { status } = await waitForRecord(session, "session.status", ({ status }) => status.type === "retry");
    assert.match(status.message, /429/);
    assert.ok(status.next > Date.now() + 3_000_000);
    await host.abort(session);
    assert.deepEqual((await traceTurn(session)).slice(-2), ["retry", "idle"]);
  });

  test("an overflow is an error and then a compaction, and a second overflow ends the turn", async () => {
    const session = await host.createSession();
    await host.prompt(session, "first");
    world.model.overflow(session);
    await host.prompt(session, "second");
    await waitForRecord(session, "message.updated", ({ info }) => info.summary === true && info.error);
    assert.deepEqual(
      readRecords(session).flatMap(({ type, error }) => (type === "compacting" ? type : (error?.name ?? []))),
      ["ContextOverflowError", "compacting", "ContextOverflowError"],
    );
  });

  test("text streams as deltas, and a cut-off answer ends the turn with no error", async () => {
    const session = await host.createSession();
    world.model.rule((request) => (request.session === session ? { text: "half", finish: "length" } : undefined));
    await host.prompt(session, "go");
    assert.deepEqual((await traceTurn(session)).slice(-2), ["transform", "idle"]);
    assert.equal((await waitForRecord(session, "message.part.delta")).delta, "half");
    const { part } = await waitForRecord(session, "message.part.updated", ({ part }) => part.type === "step-finish");
    assert.equal(part.reason, "length");
  });

  test("the turn of a deleted session goes on until a write fails", async () => {
    const session = await host.createSession();
    const gate = await holdTurn(session);
    await host.deleteSession(session);
    await waitForRecord(session, "session.deleted");
    assert.equal(await host.status(session), "busy");
    gate.open();
    // The host retries an error whose text has a number such as 500 in it, as the query's ids and times may have.
    const findFailure = () => readRecords(session).find(({ error, status }) => error || status?.type === "retry");
    const { error, status } = await until(findFailure, "a failure");
    assert.match((error?.data ?? status).message, /Failed query/);
    if (!error) await host.abort(session);
  });

  test("the turn of a deleted session can be interrupted, also while it waits for a retry", async () => {
    const session = await host.createSession();
    world.model.rule((request) => (request.session === session ? { status: 429, retryAfterSeconds: 3600 } : undefined));
    await host.prompt(session, "go", { wait: false });
    await waitForRecord(session, "session.status", ({ status }) => status.type === "retry");
    await host.deleteSession(session);
    await host.abort(session);
    await host.idle(session);
  });

  test("a plugin's tool gets unchecked arguments, and a permission that no rule names is allowed", async () => {
    const { directory } = host;
    const sessionID = await host.createSession();
    for (const args of [{}, { count: "many" }]) {
      const result = JSON.parse(await host.callTool(sessionID, "echo", args));
      assert.deepEqual(result, { args, sessionID, agent: "build", directory, worktree: directory });
    }
  });

  test("a throw before a tool stops the tool, and the model reads it", async () => {
    const session = await host.createSession();
    await host.prompt(session, writeCall("blocked.txt", "text"));
    assert.equal((await listTools(session))[0].state, "error");
    assert.match(world.model.listRequests(session)[1].news, /<blocked>/);
    assert.equal(existsSync(join(host.directory, "blocked.txt")), false);
  });

  test("a full context is summarized within the turn, and the next request holds only the summary", async () => {
    const session = await host.createSession();
    world.model.fillContext(session);
    await host.prompt(session, `<early>\n${call("echo")}`);
    assert.deepEqual((await traceTurn(session)).slice(-4), ["compacting", "transform", "transform", "idle"]);
    assert.match(world.model.listSummaries(session)[0].userText, /<added to the summary>/);
    assert.doesNotMatch(world.model.listRequests(session).at(-1).userText, /<early>/);
    await waitForRecord(session, "message.updated", ({ info }) => info.role === "assistant" && info.summary === true);
  });

  test("archiving and deleting send events, and a child is deleted with its parent", async () => {
    const parent = await host.createSession();
    const child = await host.createSession({ parent });
    await host.archive(parent, true);
    await waitForRecord(parent, "session.updated", ({ info }) => info.time.archived);
    await host.deleteSession(parent);
    assert.equal((await waitForRecord(child, "session.deleted")).info.parentID, parent);
    await assert.rejects(api("GET", `/session/${parent}`), /404/);
  });

  test("a reload disposes of the plugins, ends running turns and keeps the transcripts", async () => {
    const session = await host.createSession();
    await holdTurn(session, "<kept>");
    await host.reload();
    await waitForRecord(undefined, "dispose");
    assert.deepEqual([await host.status(session), await stored(host, session)], ["idle", "<kept>"]);
  });
}
