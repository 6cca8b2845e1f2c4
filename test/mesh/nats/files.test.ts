import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { rmSync } from "node:fs";
import { type TestContext, test } from "node:test";
import { jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { FILE_STREAM } from "../../../src/transport/nats/settings.js";
import { assertCopy, listCopies, TEN_MIB, writeSample } from "../../support/files.js";
import { NO_NATS as skip } from "../../support/nats.js";
import { waitForFinal, waitForTexts } from "../../support/peers.js";
import { until } from "../../support/scratch.js";
import { machine, sees, server } from "./machines.js";

async function twoMachines(t: TestContext, trust = ["a"]) {
  const nats = await server(t);
  const connection = await connect({ servers: nats.url });
  t.after(() => connection.close());
  const { streams } = await jetstreamManager(connection);
  const storedBytes = () =>
    streams.info(FILE_STREAM).then(
      ({ state }) => state.bytes,
      () => 0,
    );
  return { a: machine(t, nats.url, "a"), b: machine(t, nats.url, "b", trust), connection, streams, storedBytes };
}

test("10 MiB cross to another machine in order, and leave no copy with the sender or the server", {
  skip,
}, async (t) => {
  const { a, b, storedBytes } = await twoMachines(t);
  const [ann, bob] = [await a.peer("ann"), await b.peer("bob")];
  await sees(ann, "bob@b");
  const samples = [
    writeSample(a.root, "big", TEN_MIB - 7),
    writeSample(a.root, "none", 0),
    writeSample(a.root, "small", 7),
  ];
  const files = samples.map(({ path }) => path);
  await Promise.all([ann.send("bob@b", "one"), ann.send("bob@b", "two", { files }), ann.send("bob@b", "three")]);
  assert.deepEqual(await waitForTexts(bob, 3), ["one", "two", "three"]);
  for (const [at, sample] of samples.entries()) assertCopy(bob.got[1].files[at], sample);
  assert.ok(bob.got[1].files[0].path.startsWith(b.root));
  await until(async () => listCopies(a.paths, ann.id).length === 0 && (await storedBytes()) < 4096, "the clean-up");
});

test("10 MiB arrive once and whole after a kill in the upload and a kill in the download", { skip }, async (t) => {
  const { a, b, connection } = await twoMachines(t);
  await b.absent("bob");
  const big = writeSample(a.root, "big", TEN_MIB);
  const watchFor = async (subject: string) => {
    const signs = new EventEmitter();
    connection.subscribe(subject, { max: 1, callback: () => void signs.emit(subject) });
    const seen = once(signs, subject, { signal: AbortSignal.timeout(60_000) });
    await connection.flush();
    return { seen };
  };

  const sender = await a.child("ann");
  const upload = await watchFor("$O.peermesh-files.C.*");
  void sender.send("bob@b", "log", { id: "log", files: [big.path] });
  await upload.seen;
  await sender.kill();
  rmSync(big.path);

  // If the kill came late, the download begins as soon as the recipient joins.
  const download = await watchFor(`$JS.API.CONSUMER.*.${FILE_STREAM}.>`);
  const recipient = await b.child("bob", { hangAt: "log" });
  const killed = download.seen.then(recipient.kill);
  const ann = await a.peer("ann");
  await killed;
  assert.equal((await ann.status("log")).final, null);

  const bob = await b.peer("bob");
  assert.equal(await waitForFinal(ann, "log"), "delivered");
  assert.equal((await ann.status("log")).detail, undefined);
  assert.deepEqual(bob.texts(), ["log"]);
  assertCopy(bob.got[0].files[0], big);
});

test("the server sees no content, and mail whose files it lost is refused", { skip }, async (t) => {
  const { a, b, streams } = await twoMachines(t);
  await b.absent("bob");
  const ann = await a.peer("ann");
  await sees({ peers: () => ann.peers({ includeOffline: true }) }, "bob@b");
  const log = writeSample(a.root, "a.log", 100);
  const { id } = await ann.send("bob@b", "lost", { files: [log.path] });
  await ann.send("bob@b", "next");
  await until(async () => (await streams.info("PEERMESH_b")).state.messages > 0, "the mail to reach the server");
  const chunk = await streams.getMessage(FILE_STREAM, { seq: 1 });
  assert.ok(chunk.data.length >= 100 && !Buffer.from(chunk.data).includes(log.content));
  await streams.purge(FILE_STREAM, { filter: chunk.subject });
  assert.deepEqual(await waitForTexts(await b.peer("bob"), 1), ["next"]);
  assert.equal(await waitForFinal(ann, id), "refused");
});

test("a machine that is not trusted gets 50 MiB held, and no more until the user decides", { skip }, async (t) => {
  const { a, b } = await twoMachines(t, []);
  const [ann, bob] = [await a.peer("ann"), await b.peer("bob")];
  await sees(ann, "bob@b");
  const big = writeSample(a.root, "big", TEN_MIB);
  for (let n = 0; n < 5; n++) await ann.send("bob@b", "big", { id: `m${n}`, files: [big.path] });
  await until(async () => (await bob.held()).length === 5, "five to be held", 120_000);
  await ann.send("bob@b", "more", { id: "more", files: [writeSample(a.root, "small", 1).path] });
  await waitForFinal(ann, "more");
  assert.equal((await ann.status("more")).receipt, "full");
  assert.equal(listCopies(b.paths, bob.id).length, 5);
  await bob.accept("m0");
  await bob.drop("all");
  await waitForTexts(bob, 1);
  await until(() => listCopies(b.paths, bob.id).length === 1, "the dropped copies to go");
  assertCopy(bob.got[0].files[0], big);
});
