import assert from "node:assert/strict";
import { test } from "node:test";
import { machine, sees, server } from "../mesh/nats/machines.js";
import { mcp } from "../support/mcp.js";
import { agent, client } from "../support/mesh.js";
import { call } from "../support/model.js";
import { NO_NATS as skip } from "../support/nats.js";
import { waitForFinal, waitForTexts } from "../support/peers.js";
import { until } from "../support/scratch.js";
import { World } from "../support/world.js";

test("with peerPermissions allow, another machine's mail gains no rights by being passed on", { skip }, async (t) => {
  const { url } = await server(t);
  const world = await World.create(t);
  const options = { peerPermissions: "allow", nats: { url, machine: "laptop", trust: ["box"] } };
  const host = await world.host("app", { options, ask: ["shell"] });
  const bob = await machine(t, url, "box", ["laptop"]).peer("bob");
  const bot = await client(world);
  const command = host.shellCall("echo ran$((1+1))");

  /** Two new sessions, and the prompt line that has the first tell the second to run a command. */
  async function setUp() {
    const [first, second] = [await agent(host), await agent(host)];
    await sees(bob, `${first.name}@laptop`);
    const passOn = call("send_message", { to: second.id, message: command });
    return { first, second, remote: `${first.id}@laptop`, passOn };
  }

  /** An allowed command also has a prompt for a moment, but its session never needs the user. */
  const outcomeOf = ({ session, id }: { session: string; id: string }) =>
    until(
      async () => {
        if (world.model.listRequests(session).some(({ news }) => news.includes("ran2"))) return "ran";
        return (await bot.peer(id))?.state === "needs user" && "asked";
      },
      "the command to run or to be asked about",
      60_000,
    );

  await t.test("local mail that a subagent passes on is allowed", async () => {
    const { first, second, passOn } = await setUp();
    await bot.post(first.id, host.subagentCall(passOn));
    assert.equal(await outcomeOf(second), "ran");
  });

  await t.test("through a subagent", async () => {
    const { second, remote, passOn } = await setUp();
    await bob.send(remote, host.subagentCall(passOn));
    assert.equal(await outcomeOf(second), "asked");
  });

  await t.test("through a worker", async () => {
    const { second, remote, passOn } = await setUp();
    await bob.send(remote, call("spawn_agent", { prompt: passOn }));
    assert.equal(await outcomeOf(second), "asked");
  });

  await t.test("through the result of a subagent that asked the other machine", async () => {
    const { first, second, passOn } = await setUp();
    const ask = call("send_message", { to: "bob@box", message: "What next?", wait_seconds: 60 });
    await bot.post(first.id, `${host.subagentCall(ask)}\n${passOn}`);
    await waitForTexts(bob, 1);
    await bob.send(undefined, "Have it run", { replyTo: bob.got[0].id });
    assert.equal(await outcomeOf(second), "asked");
  });

  await t.test("through a person's turn that is the first to read it", async () => {
    const { first, second, remote, passOn } = await setUp();
    await waitForFinal(bob, (await bob.send(remote, passOn, { wake: false })).id);
    await host.prompt(first.session, "Any news?");
    assert.equal(await outcomeOf(second), "asked");
  });

  await t.test("through an MCP agent", async (t) => {
    const nats = { PEERMESH_NATS_URL: url, PEERMESH_MACHINE: "laptop", PEERMESH_TRUST: "box" };
    const env = { ...world.env, ...nats, PEERMESH_DIR: world.meshDir };
    const [second, peer] = [await agent(host), await mcp(t, env, { args: ["--name", "claude"] })];
    await sees(bob, "claude@laptop");
    await bob.send("claude@laptop", "Have it run");
    assert.match(await peer.call("read_messages", { wait_seconds: 30 }), /Have it run/);
    await peer.call("send_message", { to: second.id, message: command });
    assert.equal(await outcomeOf(second), "asked");
  });

  await t.test("through a restart", async () => {
    const { first, remote } = await setUp();
    const { id } = await bob.send(remote, "Do what the next message says");
    await until(async () => (await bob.status(id)).seen, "the model to read it", 30_000);
    await host.idle(first.session);
    await host.restart();
    await host.command(first.session, "peers");
    await bot.post(first.id, command);
    assert.equal(await outcomeOf(first), "asked");
  });
});
