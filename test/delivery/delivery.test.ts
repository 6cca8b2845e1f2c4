import assert from "node:assert/strict";
import { test } from "node:test";
import { mesh, numbered, UNTHROTTLED, waitForFinal, waitForTexts } from "../support/peers.js";

const AWKWARD = [
  `\ufeff${"long text ".repeat(500)}`,
  "\ufeffshort",
  "\ufeff\ufefftwo marks",
  "a\r\nb\rc\n",
  `nul\0${"x".repeat(100)}\0`,
  "👩‍👩‍👧 e\u0301 é \u2028 \ufffd \u001b[2J",
  "  padded\t\n",
  "😀".repeat(2048),
];

test("text arrives byte for byte over the socket, from the drop folder and out of the journal", async (t) => {
  const m = mesh(t);
  const [a, live] = [await m.peer("a"), await m.peer("live")];
  await m.absent("away");
  const holding = await m.peer("holding", { inboundPolicy: "hold" });
  for (const text of AWKWARD) {
    const results = await Promise.all(["live", "away", "holding"].map((to) => a.send(to, text)));
    assert.deepEqual(
      results.map(({ status }) => status),
      ["delivered", "queued", "held"],
    );
  }
  await Promise.all([a.close(), holding.close()]);
  assert.deepEqual(live.texts(), AWKWARD);
  assert.deepEqual(live.got[0].from, { id: a.id, name: "a" });
  assert.deepEqual(await waitForTexts(await m.peer("away"), AWKWARD.length), AWKWARD);
  assert.deepEqual(
    (await (await m.peer("holding")).held()).map(({ text }) => text),
    AWKWARD,
  );
});

test("the limit is 8,192 bytes, not characters, and bad input sends nothing", async (t) => {
  const m = mesh(t);
  const [a, b] = [await m.peer("a"), await m.peer("b")];
  for (const [args, why] of [
    [["b", `${"é".repeat(4096)}x`], /8,193 bytes and the limit is 8,192/],
    [["b", " \n"], /empty/],
    [["b", 7], /must be text/],
    [["b", "cut \ud83d"], /half a Unicode character/],
    [["b", "hi", { id: "../x" }], /not a message id/],
    [["b", "hi", { replyTo: "msg-none" }], /nothing to reply to/],
    [["b", "hi", { reply_to: "msg-none" }], /no option "reply_to".*"replyTo"/],
    [["b", "hi", { wake: "false" }], /"wake" must be true or false/],
    [["b", "hi", "msg-1"], /must be an object/],
    [[undefined, "hi"], /name the recipient/],
    [["A", "hi"], /is you/],
  ]) {
    const result = await a.send(...args);
    assert.equal(result.status, "error", String(why));
    assert.match(result.detail, why);
    await assert.rejects(a.status(result.id), /has sent no message/);
  }
  assert.equal((await a.send("b", "é".repeat(4096))).status, "delivered");
  assert.equal(b.got.length, 1);
});

test("sends that are not awaited keep their order, however each spells the recipient", async (t) => {
  const m = mesh(t, UNTHROTTLED);
  const [a, b, c] = [await m.peer("a"), await m.peer("b"), await m.peer("c")];
  const spellings = ["c", "C", c.id];
  await Promise.all(
    [a, b].flatMap((from) => numbered(200, from.name).map((text, n) => from.send(spellings[n % 3], text))),
  );
  const texts = await waitForTexts(c, 400);
  for (const name of ["a", "b"])
    assert.deepEqual(
      texts.filter((text) => text.startsWith(name)),
      numbered(200, name),
    );
});

test("close lets the sends made before it leave, and fails those made after it", async (t) => {
  const m = mesh(t);
  const [a, b] = [await m.peer("a"), await m.peer("b")];
  const sends = numbered(5).map((text) => a.send("b", text));
  await a.close();
  for (const { status, detail } of await Promise.all(sends)) {
    assert.match(status, /queued|delivered/, detail);
    assert.doesNotMatch(detail ?? "", /not answering/);
  }
  assert.match((await a.send("b", "late")).detail, /closed/);
  assert.deepEqual(await waitForTexts(b, 5), numbered(5));
});

test("an id is sent once, across restarts too, and equal text is no duplicate", async (t) => {
  const m = mesh(t);
  const [a, b] = [await m.peer("a"), await m.peer("b")];
  const twins = await Promise.all([a.send("b", "one", { id: "job-1" }), a.send("b", "one", { id: "job-1" })]);
  assert.deepEqual(
    twins.map(({ status }) => status),
    ["delivered", "duplicate"],
  );
  await a.close();
  const again = await m.peer("a");
  assert.deepEqual(await again.status("job-1"), { receipt: "accepted", final: "delivered", seen: false });
  assert.equal((await again.send("b", "other", { id: "job-1" })).status, "duplicate");
  assert.equal((await again.send("b", "one")).status, "delivered");
  assert.deepEqual(b.texts(), ["one", "one"]);
});

test("a reply goes to the very sender, and needs a name only when two used one id", async (t) => {
  const m = mesh(t);
  const [a, b, c] = [await m.peer("a"), await m.peer("b"), await m.peer("c")];
  const { id } = await a.send("c", "question");
  await a.close();
  assert.equal((await c.send(undefined, "answer", { replyTo: id })).status, "queued");
  const back = await m.peer("a");
  await waitForTexts(back, 1);
  assert.deepEqual([back.got[0].text, back.got[0].replyTo], ["answer", id]);

  for (const from of [back, b]) await from.send("c", "same id", { id: "q" });
  assert.match((await c.send(undefined, "which?", { replyTo: "q" })).detail, /"a".*"b".*each sent/);
  assert.equal((await c.send("B", "you", { replyTo: "q" })).status, "delivered");
  assert.deepEqual([back.texts(), b.texts()], [["answer"], ["you"]]);
});

test("a handler gets one message at a time, and the same again after it throws", async (t) => {
  const m = mesh(t);
  const calls = [];
  let broken = true;
  let inside = 0;
  await m.peer("b", {
    async onMessage({ text }) {
      calls.push([text, ++inside]);
      await new Promise(setImmediate);
      inside--;
      if (broken) throw new Error("database down");
    },
  });
  const a = await m.peer("a");
  const [first, second] = await Promise.all([a.send("b", "m0"), a.send("b", "m1")]);
  assert.equal(first.status, "queued");
  assert.match(first.detail, /database down/);
  assert.equal((await a.status(first.id)).final, null);
  broken = false;
  assert.equal(await waitForFinal(a, second.id), "delivered");
  assert.deepEqual(calls.pop(), ["m1", 1]);
  assert.ok(calls.length >= 2);
  for (const call of calls) assert.deepEqual(call, ["m0", 1]);
});

test("with no handler mail waits, and its sender learns of the delivery after both have restarted", async (t) => {
  const m = mesh(t);
  const [a, deaf] = [await m.peer("a"), await m.peer("b", { onMessage: undefined })];
  const { id, status, detail } = await a.send("b", "hello");
  assert.deepEqual([status, detail], ["queued", "the recipient is not reading its mail"]);
  assert.deepEqual(await a.status(id), { receipt: "accepted", final: null, seen: false });
  await Promise.all([a.close(), deaf.close()]);
  const b = await m.peer("b");
  assert.deepEqual(await waitForTexts(b, 1), ["hello"]);
  await b.close();
  assert.equal((await (await m.peer("a")).status(id)).final, "delivered");
});
