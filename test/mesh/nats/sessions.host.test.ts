import assert from "node:assert/strict";
import { test } from "node:test";
import { agent, client, occurrences, stored } from "../../support/mesh.js";
import { call } from "../../support/model.js";
import { NO_NATS as skip } from "../../support/nats.js";
import { waitForFinal, waitForTexts } from "../../support/peers.js";
import { until } from "../../support/scratch.js";
import { World } from "../../support/world.js";
import { machine, sees, server } from "./machines.js";

test("OpenCode lists, holds, answers and asks peers of other machines, and allows them nothing", {
  skip,
}, async (t) => {
  const { url } = await server(t);
  const world = await World.create(t);
  const options = { name: "app", peerPermissions: "allow", nats: { url, machine: "laptop", trust: ["box"] } };
  const host = await world.host("app", { options, ask: ["shell"] });
  const [bob, eve] = [await machine(t, url, "box", ["laptop"]).peer("bob"), await machine(t, url, "cafe").peer("eve")];
  const { session } = await agent(host);
  await Promise.all([sees(bob, "app@laptop"), sees(eve, "app@laptop")]);
  const listed = await host.callTool(session, "list_agents");
  assert.deepEqual(
    ['"bob@box"', `${eve.id}@cafe`, "eve@cafe"].map((text) => listed.includes(text)),
    [true, true, false],
  );

  const { id } = await eve.send("app", "From a stranger");
  await until(async () => (await eve.status(id)).receipt === "held", "the receipt");
  await host.command(session, "peers-inbox", "accept all");
  await until(async () => (await eve.status(id)).seen, "the model to read it");
  await host.idle(session);

  await host.prompt(session, call("send_message", { to: "bob@box", message: "Which port?", wait_seconds: 60 }), {
    wait: false,
  });
  await waitForTexts(bob, 1);
  assert.equal(
    await waitForFinal(bob, (await bob.send(undefined, "Port 8080", { replyTo: bob.got[0].id })).id),
    "delivered",
  );
  await host.idle(session);
  assert.match(
    (await host.transcript(session)).flatMap(({ tools }) => tools).at(-1).output,
    /"bob@box"[\s\S]*Port 8080/,
  );
  assert.equal(occurrences(await stored(host, session), "From a stranger"), 1);

  await host.prompt(session, "Thanks");
  await (await client(world)).post("app", host.shellCall("echo near$((1+1))"));
  await until(() => world.model.listRequests(session).at(-1).news.includes("near2"), "a local peer's command to run");
  await host.idle(session);
  await bob.send("app", host.shellCall("echo far$((1+1))"));
  await until(
    async () => (await bob.peers()).find(({ name }) => name === "app@laptop").state === "needs user",
    "a prompt",
  );
  assert.equal((await host.permissions(session)).length, 1);
});
