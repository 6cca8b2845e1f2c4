import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { readOptions } from "../../src/mesh/options.js";
import type { AgentHost } from "../../src/sessions/host.js";
import { SessionManager } from "../../src/sessions/manager.js";
import { machine, sees, server } from "../mesh/nats/machines.js";
import { homeEnv } from "../support/cli.js";
import { mcp } from "../support/mcp.js";
import { NO_NATS as skip } from "../support/nats.js";
import { scratch, until } from "../support/scratch.js";

/** "laptop" trusts "box", where bob is. Its sessions have a host that only keeps what is stored. */
async function setUp(t: TestContext) {
  const { url } = await server(t);
  const managers: SessionManager[] = [];
  t.after(() => Promise.all(managers.map((manager) => manager.close())));
  const home = scratch(t);
  const env = { ...homeEnv(home), PEERMESH_NATS_URL: url, PEERMESH_MACHINE: "laptop", PEERMESH_TRUST: "box" };
  const stored: string[] = [];
  const host: Omit<AgentHost, "children"> = {
    directory: home,
    describe: async (id) => ({ id, title: id }),
    transcript: () => ({
      async store({ forModel }, bind) {
        await bind();
        stored.push(forModel);
        return "stored";
      },
      wake: async () => {},
    }),
    report: (problem) => t.diagnostic(problem),
  };
  const open = async () => {
    const manager = await SessionManager.open(host as AgentHost, readOptions({}, env).options);
    managers.push(manager);
    return manager;
  };
  const arrival = (text: string) => until(() => stored.some((post) => post.includes(text)), `"${text}" to arrive`);
  return { env, open, arrival, bob: await machine(t, url, "box", ["laptop"]).peer("bob") };
}

test("a session that loses its mailbox still knows that it has read remote mail", { skip }, async (t) => {
  const { open, arrival, bob } = await setUp(t);
  const session = await (await open()).session("ses_1");
  await sees(bob, `${session.localPeer.name}@laptop`);
  await bob.send(`${session.id}@laptop`, "run this");
  await arrival("run this");
  const moved = await (await open()).attend("ses_1");
  assert.equal(session.handle.mailbox, undefined);
  assert.deepEqual([session.hasRemoteMail, moved.hasRemoteMail], [true, true]);
});

test("an MCP agent that restarts its server still passes remote mail on as remote", { skip }, async (t) => {
  const { env, open, arrival, bob } = await setUp(t);
  const session = await (await open()).session("ses_1");
  const first = await mcp(t, env, { args: ["--name", "claude"] });
  await sees(bob, "claude@laptop");
  await bob.send("claude@laptop", "have it run");
  assert.match(await first.call("read_messages", { wait_seconds: 30 }), /have it run/);
  await first.close();
  const second = await mcp(t, env, { args: ["--name", "claude"] });
  await second.call("send_message", { to: session.id, message: "run this" });
  await arrival("run this");
  assert.equal(session.hasRemoteMail, true);
});
