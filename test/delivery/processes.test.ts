import assert from "node:assert/strict";
import { test } from "node:test";
import { mesh, numbered, UNTHROTTLED, waitForFinal, waitForTexts } from "../support/peers.js";
import { until } from "../support/scratch.js";

test("a process exits by itself after close, and its offline mail arrives without it", async (t) => {
  const m = mesh(t);
  await m.absent("b");
  const a = await m.child("a");
  for (const text of numbered(5)) {
    const { status, detail } = await a.send("b", text);
    assert.deepEqual([status, detail], ["queued", "the recipient is offline"]);
  }
  await a.close();
  assert.equal(await a.exited, 0);
  assert.deepEqual(await waitForTexts(await m.peer("b"), 5), numbered(5));
});

test("a recipient killed with a message in hand has not delivered it, and gets it again under the same id", async (t) => {
  const m = mesh(t);
  const [a, b] = [await m.peer("a"), await m.child("b", { hangAt: "m1" })];
  assert.equal((await a.send("b", "m0")).status, "delivered");
  const sends = [a.send("b", "m1", { id: "cut" }), a.send("b", "m2")];
  await waitForTexts(b, 2);
  await b.kill();
  assert.deepEqual(await a.peers(), []);
  assert.equal((await a.status("cut")).final, null);
  const back = await m.peer("b");
  assert.deepEqual(await waitForTexts(back, 2), ["m1", "m2"]);
  assert.deepEqual([back.id, back.got[0].id], [b.id, "cut"]);
  for (const { id } of await Promise.all(sends)) assert.equal(await waitForFinal(a, id), "delivered");
});

test("kills of the recipient in mid-stream lose and reorder nothing", async (t) => {
  const m = mesh(t, UNTHROTTLED);
  const a = await m.peer("a");
  const texts = numbered(300);
  const sends = [];
  for (let round = 0; round < 3; round++) {
    const b = await m.child("b");
    for (const text of texts.slice(round * 100, round * 100 + 100)) {
      sends.push(a.send("b", text));
      await new Promise(setImmediate);
    }
    await until(() => b.texts().includes(`m${round * 100}`), "this round's first message");
    await b.kill();
  }
  const b = await m.child("b");
  for (const { id } of await Promise.all(sends)) assert.equal(await waitForFinal(a, id), "delivered");
  assert.deepEqual([...new Set(b.texts())], texts);
});

test("a sender killed in mid-stream and retrying by id delivers each message once, in order", async (t) => {
  const m = mesh(t, UNTHROTTLED);
  const b = await m.peer("b");
  const texts = numbered(300);
  for (const enough of [1, 120]) {
    const a = await m.child("a");
    for (const text of texts.slice(0, enough + 100)) void a.send("b", text, { id: text });
    await waitForTexts(b, enough);
    await a.kill();
  }
  const a = await m.peer("a");
  await Promise.all(texts.map((text) => a.send("b", text, { id: text })));
  for (const id of texts) assert.equal(await waitForFinal(a, id), "delivered");
  assert.deepEqual(b.texts(), texts);
});

test("mail for a stopped recipient is queued, and arrives once when it goes on, with the sender gone", async (t) => {
  const m = mesh(t);
  const [a, b] = [await m.peer("a"), await m.child("b")];
  await a.send("b", "m0");
  b.signal("SIGSTOP");
  for (const { status, detail } of await Promise.all([a.send("b", "m1"), a.send("b", "m2", { id: "last" })])) {
    assert.deepEqual([status, detail], ["queued", "the recipient is not answering"]);
  }
  await assert.rejects(m.peer("b"), /taken by a live peer/);
  await a.close();
  b.signal("SIGCONT");
  assert.equal(await waitForFinal(await m.peer("a"), "last"), "delivered");
  await until(() => m.dropped(b.id).length === 0, "an empty drop folder");
  assert.deepEqual(b.texts(), numbered(3));
});

test("overdue mail that a stopped recipient may have is unknown, not expired, and later mail flows", async (t) => {
  const m = mesh(t, { sweepMs: 50 });
  const [a, b] = [await m.peer("a", { offlineExpiryMs: 1000 }), await m.child("b")];
  await a.send("b", "m0");
  b.signal("SIGSTOP");
  const { id } = await a.send("b", "lost");
  assert.equal(await waitForFinal(a, id), "unknown");
  await b.kill();
  await a.close();
  const [again, back] = [await m.peer("a"), await m.peer("b")];
  assert.equal((await again.send("b", "later")).status, "delivered");
  assert.deepEqual(back.texts(), ["later"]);
  await until(async () => (await again.status(id)).final === "expired", "the recipient's own word");
});
