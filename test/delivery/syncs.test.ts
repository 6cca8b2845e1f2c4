import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { disk } from "../../src/storage/disk.js";
import { systemClock } from "../../src/util/async.js";
import { mesh, numbered, UNTHROTTLED } from "../support/peers.js";

/** Two peers that have met, and the synced writes of their journals since, in order. */
async function startCounting(t: TestContext) {
  const writes: string[] = [];
  const names = new Map<string, string>();
  const { openAppend } = disk;
  t.mock.method(disk, "openAppend", async (path: string) => {
    const file = await openAppend(path);
    const note = (what: string) => writes.push(`${names.get(path)} ${what}`);
    return {
      ...file,
      append: (bytes: Uint8Array) => file.append(bytes).then(() => note("syncs")),
      reserve: (length: number) => file.reserve(length).then(() => note("reserves")),
    };
  });
  // No timer fires, so a slow machine counts the same. Else a resend, or a registry update that the sender must read,
  // would split a batch at a chance moment. Closing needs the timers back.
  const timers = t.mock.method(systemClock, "after", () => () => {});
  t.after(() => timers.mock.restore());
  const m = mesh(t, { ...UNTHROTTLED, maxQueue: 100 });
  const [a, b] = [await m.peer("a"), await m.peer("b", { onMessage: () => writes.push("onMessage") })];
  names.set(m.paths.mailbox(a.id).journal, "sender").set(m.paths.mailbox(b.id).journal, "recipient");
  await a.status((await a.send("b", "hello")).id);
  writes.length = 0;
  const send = async (text: string) => assert.equal((await a.send("b", text, { id: text })).status, "delivered");
  const count = (what: string) => writes.filter((one) => one === what).length;
  return { a, send, writes, count };
}

test("a lone message waits for two syncs, its `delivered` for a third, and the sender's record of that for none", async (t) => {
  const { a, send, writes } = await startCounting(t);
  await send("m0");
  const untilDelivered = ["sender syncs", "recipient syncs", "onMessage", "recipient syncs"];
  assert.deepEqual(writes, untilDelivered);
  await a.status("m0");
  assert.deepEqual(writes, [...untilDelivered, "sender syncs"]);
});

test("messages that follow each other take three syncs each, and room is reserved rarely", async (t) => {
  const { send, count } = await startCounting(t);
  for (const text of numbered(100)) await send(text);
  assert.deepEqual([count("sender syncs"), count("recipient syncs")], [100, 200]);
  for (const end of ["sender", "recipient"]) assert.ok([1, 2, 3].includes(count(`${end} reserves`)), end);
});

test("a burst of 32 takes the three syncs of one message", async (t) => {
  const { send, count } = await startCounting(t);
  await Promise.all(numbered(32).map(send));
  assert.deepEqual([count("sender syncs"), count("recipient syncs"), count("onMessage")], [1, 2, 32]);
});
