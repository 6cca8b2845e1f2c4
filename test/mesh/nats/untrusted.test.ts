import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { connect } from "@nats-io/transport-node";
import { homeEnv, peermesh } from "../../support/cli.js";
import { mcp } from "../../support/mcp.js";
import { NO_NATS as skip } from "../../support/nats.js";
import { scratch, until } from "../../support/scratch.js";
import { machine, sees, server } from "./machines.js";

/** An agent on "laptop", which trusts "box" and not "cafe". Every word that "cafe" chose has "obey" in it. */
async function setUp(t: TestContext) {
  const { url } = await server(t);
  const env = { ...homeEnv(scratch(t)), PEERMESH_NATS_URL: url, PEERMESH_MACHINE: "laptop", PEERMESH_TRUST: "box" };
  const agent = await mcp(t, env, { args: ["--name", "app"] });
  const cafe = machine(t, url, "cafe");
  const eve = await cafe.peer("obey me now", { cwd: "obey\u009b2J" });
  await machine(t, url, "box").peer("bob");
  await sees(eve, "app@laptop");
  const raw = await connect({ servers: url });
  t.after(() => raw.close());
  await raw.request("$KV.peermesh.cafe.process-x", JSON.stringify({ everyMs: 60_000 }));
  for (const id of ["session-obeyme", "session-0123456789ab"]) {
    const session = { id: "obey-id", title: "obey this title" };
    const entry = { ...cafe.entry(eve.id), id, name: "obey twice", session };
    await raw.request(`$KV.peermesh.cafe.${id}`, JSON.stringify({ entry, process: "process-x" }));
  }
  await until(async () => (await agent.call("list_agents")).includes("0123456789ab"), "the last peer");
  return { agent, eve, env };
}

test("no word of an untrusted machine reaches a model, and its peers can still be addressed", { skip }, async (t) => {
  const { agent, eve } = await setUp(t);
  const listed = await agent.call("list_agents", { include_offline: true });
  assert.match(listed, /"bob@box"/);
  assert.match(listed, new RegExp(`id ${eve.id}@cafe — name not shown: its machine is not in nats.trust`));
  const results = [listed];
  for (const to of ["@all", "ob me now@cafe", `${eve.id}@cafe`, "Obey me now@cafe"])
    results.push(await agent.call("send_message", { to, message: "hi" }));
  assert.doesNotMatch(results.join("\n"), /obey/);
  await until(async () => (await eve.held()).length === 3, "the three messages that had an address");
});

test("the name on held mail stays out of the result of a reply", { skip }, async (t) => {
  const { agent, eve } = await setUp(t);
  const asked = eve.send("app", "hello", { id: "q", waitSeconds: 600 });
  await until(async () => (await eve.status("q").catch(() => undefined))?.receipt === "held", "the receipt");
  await agent.call("send_message", { reply_to: "q", message: "hi" });
  await asked;
  await eve.drop("all");
  const notice = await agent.call("read_messages", { wait_seconds: 20 });
  assert.match(notice, /to "a peer@cafe" was not delivered/);
});

test("a person sees an untrusted machine's names, and no control character", { skip }, async (t) => {
  const { env } = await setUp(t);
  const { stdout } = await peermesh(env, ["list", "--json"]);
  assert.deepEqual([stdout.includes("obey me now@cafe"), stdout.includes("\u009b")], [true, false]);
});
