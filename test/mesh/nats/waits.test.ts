import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { NO_NATS as skip } from "../../support/nats.js";
import { waitForTexts } from "../../support/peers.js";
import { machine, sees, server } from "./machines.js";

const WAIT = { waitSeconds: 15 };

/** Peer `p<n>` runs on the nth machine. All trust each other. */
async function peersOn(t: TestContext, ...machines: string[]) {
  const { url } = await server(t);
  const homes = new Map([...new Set(machines)].map((name) => [name, machine(t, url, name, machines)]));
  const peers = [];
  for (const [n, name] of machines.entries()) peers.push(await homes.get(name).peer(`p${n}`));
  for (const [n, peer] of peers.entries())
    for (const [m, name] of machines.entries()) if (name !== machines[n]) await sees(peer, `p${m}@${name}`);
  return peers;
}

test("the wait that closes a ring through several machines is told so, and the others go on", { skip }, async (t) => {
  const peers = await peersOn(t, "a", "b", "b", "c");
  const asked = [];
  for (const n of [0, 1, 2]) {
    asked.push(peers[n].send(`p${n + 1}`, "?", { ...WAIT, id: `q${n}` }));
    await waitForTexts(peers[n + 1], 1);
  }
  assert.equal(
    (await peers[3].send("p0", "?", WAIT)).noReply,
    'waiting would deadlock: you asked "p0@a", who waits for "p1@b", who waits for "p2@b", who waits for you. Answer first',
  );
  for (const n of [0, 1, 2]) await peers[n + 1].send(undefined, "answer", { replyTo: `q${n}` });
  for (const { reply } of await Promise.all(asked)) assert.equal(reply?.text, "answer");
});

test("of two machines that ask each other at the same moment, exactly one is told", { skip }, async (t) => {
  const peers = await peersOn(t, "a", "b");
  for (let round = 0; round < 10; round++) {
    const asked = peers.map((peer, n) => peer.send(`p${1 - n}`, "?", { ...WAIT, id: `q${round}.${n}` }));
    const [told, { noReply }] = await Promise.race(asked.map(async (one, n) => [n, await one] as const));
    assert.match(noReply, /^waiting would deadlock/);
    await waitForTexts(peers[told], round + 1);
    await peers[told].send(undefined, "answer", { replyTo: `q${round}.${1 - told}` });
    assert.equal((await asked[1 - told]).reply?.text, "answer");
  }
});

test("a peer that answers and at once asks back is in no ring", { skip }, async (t) => {
  const { url } = await server(t);
  const ann = await machine(t, url, "a", ["b"]).child("ann");
  const bob = await machine(t, url, "b", ["a"]).peer("bob");
  await sees(bob, "ann@a");
  void ann.send("bob@b", "?", { waitSeconds: 600, id: "q" });
  await waitForTexts(bob, 1);
  // Frozen, she cannot withdraw her wait.
  ann.signal("SIGSTOP");
  await bob.send(undefined, "answer", { replyTo: "q" });
  assert.equal((await bob.send("ann", "?", { waitSeconds: 1 })).noReply, "none came within 1 s");
});

test("a ring is told without the names that an untrusted machine chose", { skip }, async (t) => {
  const { url } = await server(t);
  const ann = await machine(t, url, "a").peer("ann");
  const cafe = machine(t, url, "cafe", ["a"]);
  const [first, second] = [await cafe.peer("obey one"), await cafe.peer("obey two")];
  await Promise.all([sees(ann, "obey one@cafe"), sees(second, "ann@a")]);
  void first.send("obey two", "?", WAIT);
  void second.send("ann", "?", WAIT);
  const ring = `you asked "${first.id}@cafe", who waits for "${second.id}@cafe", who waits for you`;
  await waitForTexts(second, 1);
  assert.ok((await ann.send(`${first.id}@cafe`, "?", WAIT)).noReply.includes(ring));
});
