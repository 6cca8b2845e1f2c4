import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { test } from "node:test";
import { join } from "../../src/client.js";
import { readOptions } from "../../src/mesh/options.js";
import { mesh } from "../support/peers.js";

test("join names each wrong option, with what it must be and what it is, and touches nothing", async (t) => {
  const m = mesh(t);
  const circular = {};
  circular.self = circular;
  for (const [options, why] of [
    [{ inboundPolicy: "maybe" }, /"inboundPolicy" must be one of accept, auto, hold, refuse \(it is "maybe"\)/],
    [{ maxQueu: 5 }, /no option "maxQueu"; the nearest is "maxQueue"/],
    [{ maxQueue: 0, maxHops: 1.5 }, /"maxQueue".*at least 1.*"maxHops"/],
    [{ maxQueue: Number.POSITIVE_INFINITY }, /"maxQueue".*it is Infinity/],
    [{ maxQueue: "1.000" }, /"maxQueue" must be a whole number/],
    [{ maxQueue: 5n }, /"maxQueue".*it is 5n/],
    [{ maxQueue: circular }, /"maxQueue"/],
    [{ heartbeatMs: 2 ** 31 }, /"heartbeatMs".* to 2147483647/],
    [{ name: "a/b" }, /cannot be a name/],
    [{ name: "" }, /cannot be a name/],
    [{ name: "Session-1" }, /cannot start with "session-"/],
    [{ name: "x".repeat(33) }, /33 characters and the limit is 32/],
    [{ onMessage: "log" }, /"onMessage" must be a function/],
  ]) {
    await assert.rejects(m.peer("a", options), why);
  }
  await assert.rejects(join("ci-bot"), /takes an object/);
  assert.equal(existsSync(m.paths.root), false);
});

test("a misspelt option, field or value names the nearest right one", async (t) => {
  const m = mesh(t);
  for (const [options, why] of [
    [{ max_queue: 5 }, /the nearest is "maxQueue"$/],
    [{ "INBOUND-POLICY": "hold" }, /the nearest is "inboundPolicy"$/],
    [{ policy: "hold" }, /the nearest is "inboundPolicy"$/],
    [{ budget: {} }, /the nearest is "workerBudget"$/],
    [{ onmessage() {} }, /the nearest is "onMessage"$/],
    [{ credsFile: "x" }, /no option "credsFile"; the nearest is "credsFile" inside "nats"$/],
    [{ "nats.url": "x" }, /the nearest is "url" inside "nats"$/],
    [
      { nats: { uri: "nats://user:secret@localhost" } },
      /: there is no option "uri" inside "nats"; the nearest is "url"$/,
    ],
    [{ nats: { creds: "x", trusted: [] } }, /the nearest is "credsFile".*the nearest is "trust"$/],
    [{ workerBudget: { token: 5 } }, /no option "token" inside "workerBudget"; the nearest is "tokens"$/],
    [{ inboundPolicy: "Acept" }, /the nearest to "Acept" is "accept"$/],
    [{ inboundPolicy: "sometimes" }, /\(it is "sometimes"\)$/],
    [{ peerPermissions: "alow" }, /the nearest to "alow" is "allow"$/],
    [{ toolsets: ["Mesh", "job", "teams"] }, /\]\); the nearest to "job" is "jobs"; the nearest to "teams" is "team"$/],
  ]) {
    await assert.rejects(m.peer("a", options), why);
  }
});

test("a misspelt name of the policy holds mail, and other unknown names do not", () => {
  for (const [given, policy] of [
    [{ inbondPolcy: "refuse" }, "hold"],
    [{ inbound_policy: "auto" }, "hold"],
    [{ policy: "refuse" }, "hold"],
    [{ inbound: "refuse" }, "hold"],
    [{ inboundPolicy: "refuse", policy: "accept" }, "refuse"],
    [{ colour: "red", in: 1, "": 1 }, "accept"],
  ])
    assert.equal(readOptions(given, {}).options.inboundPolicy, policy, JSON.stringify(given));
});

test("the fields of an option read alike in other letter case and as text", () => {
  const { options, problems } = readOptions(
    { WorkerBudget: { Tokens: 5, cost: "2.5" }, NATS: { URL: "nats://localhost" } },
    {},
  );
  assert.deepEqual(
    [problems, options.workerBudget, options.nats.url],
    [[], { tokens: 5, cost: 2.5 }, "nats://localhost"],
  );
});

test("options read alike in other letter case and as digits in a string", async (t) => {
  const m = mesh(t);
  await m.peer("b", { inboundpolicy: " HOLD ", maxHeld: "1" });
  const a = await m.peer("a");
  assert.deepEqual([(await a.send("b", "1")).status, (await a.send("b", "2")).status], ["held", "full"]);
});
