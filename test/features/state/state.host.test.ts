import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdir, writeFile } from "node:fs/promises";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { VERSION } from "../../support/host.js";
import { sharedHost } from "../../support/mesh.js";
import { realHostTest } from "../../support/real-host.js";

const shared = sharedHost("backend", { options: { toolsets: ["mesh", "state"] } });

const OUR_TOOLS = `list_agents send_message peer_message_status loadSkill runSkillScript listAgents
  agentContext modeState taskTodos artifacts getSessionID saveCommitMessage getCommitMessage`.split(/\s+/);

async function newSession() {
  const { host } = shared;
  const session = await host.createSession();
  return { session, call: async (name: string, args = {}) => JSON.parse(await host.callTool(session, name, args)) };
}

test("what one session writes with each state tool, another reads", async () => {
  const [one, two] = [await newSession(), await newSession()];
  assert.equal(await shared.host.callTool(one.session, "getSessionID"), one.session);
  await one.call("agentContext", { action: "appendNotepad", data: { content: "a note" } });
  assert.equal((await two.call("agentContext", { action: "getNotepad" })).content.trim(), "a note");
  await one.call("modeState", { action: "start", mode: "ralph" });
  assert.match((await two.call("modeState", { action: "start", mode: "ralph" })).error, new RegExp(one.session));
  const [todo] = (await one.call("taskTodos", { action: "create", todos: '[{"content":"a task"}]' })).todos;
  assert.deepEqual((await two.call("taskTodos", { action: "get", id: todo.id })).todos, [todo]);
  await one.call("artifacts", { action: "save", skillName: "plan", artifact: { steps: 2 } });
  assert.deepEqual((await two.call("artifacts", { action: "load", skillName: "plan" })).data, { steps: 2 });
});

test("compaction is told of active modes, the session's open todos and the memory", async () => {
  const [me, other] = [await newSession(), await newSession()];
  const path = (file: string) => join(shared.host.directory, ".opencode", "state", file);
  const todos = [{ content: "open-work" }, { content: "finished-work", status: "completed" }];
  await other.call("agentContext", { action: "updateMemory", data: { customNotes: [{ note: "kept-fact" }] } });
  await other.call("modeState", { action: "start", mode: "running-mode" });
  await other.call("taskTodos", { action: "create", todos: [{ content: "foreign-work" }] });
  await me.call("taskTodos", { action: "create", todos });
  await writeFile(path("stopped-mode-state.json"), '{"active":false}');
  await writeFile(path("broken-state.json"), "{");
  await shared.host.compact(me.session);
  const { requests, titleRequests } = shared.world.model;
  const { messages } = (VERSION === 1 ? titleRequests : requests).findLast((request) => request.session === me.session);
  const text = messages.map((message) => message.text).join("\n");
  // The conversation names this session's todos too, so only the digest counts.
  const [digest = ""] = /The project's shared state, as data.*(\n.*){3}/.exec(text) ?? [];
  for (const word of [/running-mode/, /open-work/, /kept-fact/]) assert.match(digest, word);
  assert.doesNotMatch(digest, /stopped-mode|finished-work|foreign-work/);
});

test("the schemas of the mesh and state tools take at most 7,000 bytes of a request", async (t) => {
  const { session, call } = await newSession();
  await call("getCommitMessage");
  const tools = shared.world.model.listRequests(session)[0].tools.filter(({ name }) => OUR_TOOLS.includes(name));
  const bytes = Buffer.byteLength(JSON.stringify(tools.map((tool) => ({ type: "function", function: tool }))));
  t.diagnostic(`${tools.length} tools, ${bytes} bytes`);
  assert.equal(tools.length, OUR_TOOLS.length);
  assert.ok(bytes <= 7000, `${bytes} bytes`);
});

realHostTest(
  "after a state write the host restarts with no network, and has the commit message and a user's tool",
  async (t) => {
    const { host } = shared;
    const connections: Socket[] = [];
    const registry = createServer((socket) => connections.push(socket.on("error", () => {}))).listen(0, "127.0.0.1");
    t.after(() => {
      for (const socket of connections) socket.destroy();
      registry.close();
    });
    await once(registry, "listening");
    const url = `http://127.0.0.1:${(registry.address() as AddressInfo).port}/`;
    const { session, call } = await newSession();
    const commitMessage = "Fix it\r\n\n  because ü\n";
    const { savedAt } = await call("saveCommitMessage", { commitMessage });

    await host.restart({ env: { npm_config_offline: "false", npm_config_registry: url } });
    assert.deepEqual(await call("getCommitMessage"), { message: commitMessage, savedAt, sessionId: session });

    assert.equal(connections.length, 0);
    // Only version 1 has tool files, which need its SDK.
    if (VERSION === 2) return;

    const folder = join(host.directory, ".opencode", "tool");
    await mkdir(folder);
    await writeFile(
      join(folder, "greet.ts"),
      `import { tool } from "@opencode-ai/plugin";
    export default tool({ description: "Greets", args: { who: tool.schema.string() }, execute: async (a) => "hi " + a.who });`,
    );
    await host.restart();
    assert.equal(await host.callTool(session, "greet", { who: "there" }), "hi there");
    assert.equal(connections.length, 0);
  },
);
