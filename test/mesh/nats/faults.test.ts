import assert from "node:assert/strict";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { systemClock } from "../../../src/util/async.js";
import { homeEnv, peermesh } from "../../support/cli.js";
import { NO_NATS as skip } from "../../support/nats.js";
import { numbered, type TestPeer, waitForFinal, waitForTexts } from "../../support/peers.js";
import { scratch, until } from "../../support/scratch.js";
import { freePorts, machine, sees, server, wire } from "./machines.js";

/** Both write to each other all through `fault`. Each message must arrive once and in order, and be acknowledged. */
async function trafficThrough(ann: TestPeer, bob: TestPeer, fault: () => Promise<void>) {
  await Promise.all([sees(ann, "bob@box"), sees(bob, "ann@laptop")]);
  const before = bob.got.length;
  const sends: Promise<{ id: string; status: string }[]>[] = [];
  const write = () =>
    sends.push(Promise.all([ann.send("bob", `m${sends.length}`), bob.send("ann", `m${sends.length}`)]));
  const writer = setInterval(() => sends.length < 600 && write(), 15);
  try {
    await until(() => bob.got.length > before + 5, "traffic");
    await fault();
  } finally {
    clearInterval(writer);
  }
  write();
  const results = await Promise.all(sends);
  assert.deepEqual(
    results.flat().filter(({ status }) => !/^(delivered|queued)$/.test(status)),
    [],
  );
  await until(() => [ann, bob].every(({ got }) => got.length >= before + sends.length), "all mail", 120_000);
  for (const ids of results) {
    assert.deepEqual(
      [await waitForFinal(ann, ids[0].id), await waitForFinal(bob, ids[1].id)],
      ["delivered", "delivered"],
    );
  }
  for (const peer of [ann, bob]) assert.deepEqual(peer.texts().slice(before), numbered(sends.length));
}

async function pair(t, annsUrl: string, bobsUrl = annsUrl) {
  return [
    await machine(t, annsUrl, "laptop", ["box"]).peer("ann"),
    await machine(t, bobsUrl, "box", ["laptop"]).peer("bob"),
  ] as const;
}

test("nothing is lost, doubled or reordered through a killed server", { skip }, async (t) => {
  const nats = await server(t);
  await trafficThrough(...(await pair(t, nats.url)), async () => {
    await nats.kill();
    await sleep(300);
    await nats.restart();
  });
});

test("nothing is lost, doubled or reordered through cut connections", { skip }, async (t) => {
  const { port } = await server(t);
  const wires = [await wire(t, port), await wire(t, port)];
  await trafficThrough(...(await pair(t, wires[0].url, wires[1].url)), async () => {
    for (let n = 0; n < 6; n++) {
      wires[n % 2].cut();
      await sleep(400);
    }
  });
});

test("a consumer that does not answer is replaced, and its mail arrives", { skip }, async (t) => {
  const { url, port } = await server(t);
  // As with a consumer that has lost its leader, the connection works but pulls and questions get no answer.
  const unanswered = /PUB \$JS\.API\.CONSUMER\.(MSG\.NEXT|INFO)\.PEERMESH_.*\r\n.*\r\n/g;
  const ann = await machine(t, url, "laptop").peer("ann");
  const bob = await machine(t, (await wire(t, port, unanswered)).url, "box", ["laptop"]).peer("bob");
  await sees(ann, "bob@box");
  assert.equal((await ann.send("bob@box", "hello")).status, "queued");
  await until(() => bob.got.length > 0, "the message", 30_000);
  assert.deepEqual(bob.texts(), ["hello"]);
});

// Each case has a new cluster. A node that has just restarted is not up to date, so the next kill would be a second loss.
for (const [victim, role] of ["ann's node", "bob's node", "the third node"].entries()) {
  test(`nothing is lost, doubled or reordered when a cluster of three loses ${role}`, { skip }, async (t) => {
    const ports = await freePorts(3);
    const routes = ports.map((port) => `nats://127.0.0.1:${port}`);
    const nodes = await Promise.all(
      routes.map((route, n) =>
        server(t, -1, "-n", `node${n}`, "--cluster_name", "mesh", "--cluster", route, "--routes", routes.join()),
      ),
    );
    await until(() => nodes.some((node) => /cluster (new )?metadata leader/.test(node.output())), "a leader", 60_000);
    const peers = await pair(t, nodes[0].url, nodes[1].url);
    await trafficThrough(...peers, () => nodes[victim].kill().then(() => sleep(500)));
  });
}

test("mail for an offline peer arrives after its sender has exited, and so does the ACK", { skip }, async (t) => {
  const nats = await server(t);
  const [laptop, box] = [machine(t, nats.url, "laptop"), machine(t, nats.url, "box", ["laptop"])];
  await box.absent("bob");
  const ann = await laptop.peer("ann");
  const sent = await Promise.all(numbered(20).map((text) => ann.send("bob@box", text)));
  assert.deepEqual([sent[0].status, sent[0].detail], ["queued", "it waits on the NATS server for the recipient"]);
  await ann.close();
  await nats.kill();
  await nats.restart();
  const bob = await box.peer("bob");
  assert.deepEqual(await waitForTexts(bob, 20), numbered(20));
  await bob.close();
  assert.equal(await waitForFinal(await laptop.peer("ann"), sent[19].id), "delivered");
});

test("with the server away, mail says that it is only in the outbox, and local mail goes on", { skip }, async (t) => {
  const nats = await server(t);
  const laptop = machine(t, nats.url, "laptop");
  const first = await laptop.peer("ann");
  await first.peers();
  const bob = await machine(t, nats.url, "box", ["laptop"]).peer("bob");
  await sees(first, "bob@box");
  await nats.kill();
  await until(async () => (await first.peers()).length === 0, "the break to be noticed");
  await first.close();
  const [ann, near] = [await laptop.peer("ann"), await laptop.peer("near")];
  const { id, status, detail } = await ann.send("bob@box", "later");
  assert.deepEqual([status, /only in the local outbox/.test(detail)], ["queued", true]);
  assert.equal(await waitForFinal(ann, (await ann.send("near", "now")).id), "delivered");
  assert.deepEqual([near.texts(), (await ann.peers()).map(({ name }) => name)], [["now"], ["near"]]);
  await nats.restart();
  assert.deepEqual([await waitForFinal(ann, id), bob.texts()], ["delivered", ["later"]]);
});

test("a server that never speaks is reported, and keeps no command from ending", async (t) => {
  const silent = createServer((socket) => socket.on("error", () => {}).unref())
    .listen(0, "127.0.0.1")
    .unref();
  await once(silent, "listening");
  const env = {
    ...homeEnv(scratch(t)),
    PEERMESH_NATS_URL: `nats://127.0.0.1:${(silent.address() as AddressInfo).port}`,
  };
  const { code, stdout } = await peermesh(env, ["doctor"]);
  assert.deepEqual([code, /broken +nats.*no answer/.test(stdout)], [1, true]);
  assert.equal((await peermesh(env, ["list"])).code, 0);
});

test("a sender that returns after its mail's expiry first reads the ACK that waits for it", { skip }, async (t) => {
  const { url } = await server(t);
  const [laptop, box] = [machine(t, url, "laptop"), machine(t, url, "box", ["laptop"])];
  await box.absent("bob");
  const ann = await laptop.peer("ann");
  const { id } = await ann.send("bob@box", "hello");
  await ann.close();
  const bob = await box.peer("bob");
  await waitForTexts(bob, 1);
  await bob.close();
  const later = Date.now() + 8 * 86_400_000;
  t.mock.method(systemClock, "now", () => later);
  assert.equal(await waitForFinal(await laptop.peer("ann"), id), "delivered");
});
