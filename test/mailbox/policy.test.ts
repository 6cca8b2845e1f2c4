import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { mesh, numbered, waitForFinal, waitForTexts } from "../support/peers.js";

const heldTexts = async (peer) => (await peer.held()).map(({ text }) => text);

test("refuse keeps nothing, so the id may be sent again", async (t) => {
  const m = mesh(t);
  const [a, closed] = [await m.peer("a"), await m.peer("b", { inboundPolicy: "refuse" })];
  assert.equal((await a.send("b", "first", { id: "x" })).status, "refused");
  assert.deepEqual(await a.status("x"), { receipt: "refused", final: "refused", seen: false });
  await closed.close();
  const b = await m.peer("b");
  assert.equal((await a.send("b", "second", { id: "x" })).status, "delivered");
  assert.deepEqual([closed.texts(), b.texts()], [[], ["second"]]);
});

test("auto accepts any worktree of the project and holds the rest", async (t) => {
  const m = mesh(t);
  const git = (...args) =>
    execFileSync("git", args, { cwd: m.root, env: { PATH: process.env.PATH, HOME: m.root }, stdio: "pipe" });
  git("init", "app");
  git("-C", "app", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--allow-empty", "-m", "x");
  git("-C", "app", "worktree", "add", join(m.root, "branch"));
  git("init", "app-other");
  await m.peer("b", { cwd: "app", inboundPolicy: "auto" });
  for (const [cwd, status] of [
    ["app/src", "delivered"],
    ["branch", "delivered"],
    ["app-other", "held"],
    ["plain", "held"],
  ]) {
    assert.equal((await (await m.peer(undefined, { cwd })).send("b", "hi")).status, status, cwd);
  }
});

test("held mail goes in or is dropped as its user chooses, and the sender learns which", async (t) => {
  const m = mesh(t);
  const [a, b] = [await m.peer("a"), await m.peer("b", { inboundPolicy: "hold" })];
  for (const id of numbered(4)) assert.equal((await a.send("b", id, { id })).status, "held");
  assert.deepEqual(await a.status("m0"), { receipt: "held", final: null, seen: false });
  await b.accept("m2");
  await b.drop("m1");
  await assert.rejects(b.accept("m1"), /no message "m1" is held/);
  assert.deepEqual(await heldTexts(b), ["m0", "m3"]);
  await b.accept("all");
  assert.deepEqual(await waitForTexts(b, 3), ["m2", "m0", "m3"]);
  assert.deepEqual(await Promise.all(numbered(4).map((id) => waitForFinal(a, id))), [
    "delivered",
    "dropped",
    "delivered",
    "delivered",
  ]);
});

test("held mail expires with nobody looking", async (t) => {
  const m = mesh(t);
  const [a, b] = [await m.peer("a"), await m.peer("b", { inboundPolicy: "hold", heldExpiryMs: 100 })];
  const { id } = await a.send("b", "hi");
  assert.equal(await waitForFinal(a, id), "expired");
  await assert.rejects(b.accept(id), /may have expired/);
  assert.deepEqual(b.texts(), []);
});

for (const [end, expected] of [
  ["accept", ["m0", "m1", "m2"]],
  ["drop", ["m1", "m2"]],
  ["expire", ["m1", "m2"]],
]) {
  test(`mail waits behind its sender's held mail, and follows when that ends by ${end}`, async (t) => {
    const m = mesh(t);
    const [a, other] = [await m.peer("a"), await m.peer("other")];
    const holding = await m.peer("b", { inboundPolicy: "hold", heldExpiryMs: end === "expire" ? 2000 : 60_000 });
    await a.send("b", "m0", { id: "m0" });
    await holding.close();
    const b = await m.peer("b");
    for (const text of ["m1", "m2"]) assert.match((await a.send("b", text)).detail, /an earlier message/);
    assert.equal((await other.send("b", "passes")).status, "delivered");
    if (end !== "expire") await b[end]("m0");
    assert.deepEqual(await waitForTexts(b, expected.length + 1), ["passes", ...expected]);
    assert.deepEqual(await b.held(), []);
  });
}

test("offline mail that is taken back is expired, never arrives, and does not block what follows it", async (t) => {
  const m = mesh(t);
  await m.absent("b");
  const hasty = await m.peer("a", { offlineExpiryMs: 1000 });
  const { id } = await hasty.send("b", "stale");
  await hasty.close();
  const a = await m.peer("a", { sweepMs: 50 });
  await a.send("b", "fresh");
  assert.equal(await waitForFinal(a, id), "expired");
  await a.close();
  assert.deepEqual(await waitForTexts(await m.peer("b"), 1), ["fresh"]);
});

test("accepted mail that nobody reads in time is expired by the recipient", async (t) => {
  const m = mesh(t);
  const a = await m.peer("a");
  await m.peer("b", { onMessage: undefined, offlineExpiryMs: 300 });
  assert.equal(await waitForFinal(a, (await a.send("b", "hi")).id), "expired");
});

for (const [limit, sender, recipient, kept] of [
  ["maxQueue", {}, { maxQueue: 2, onMessage: undefined }, "queued"],
  ["maxHeld", {}, { maxHeld: 2, inboundPolicy: "hold" }, "held"],
  ["sendRatePerMin", { sendRatePerMin: 2 }, {}, "delivered"],
  ["recvRatePerMin", {}, { recvRatePerMin: 2 }, "delivered"],
]) {
  test(`past ${limit} a send is full, names the limit and is not kept`, async (t) => {
    const m = mesh(t);
    const [a, b] = [await m.peer("a", sender), await m.peer("b", recipient)];
    const results = await Promise.all(numbered(3).map((text) => a.send("b", text)));
    assert.deepEqual(
      results.map(({ status }) => status),
      [kept, kept, "full"],
    );
    assert.match(results[2].detail, new RegExp(`2 .*${limit}`));
    assert.deepEqual(await a.status(results[2].id), { receipt: "full", final: "refused", seen: false });
    await b.close();
    const back = await m.peer("b");
    await back.accept("all");
    await (await m.peer("c")).send("b", "end");
    assert.deepEqual([...b.texts(), ...back.texts()], ["m0", "m1", "end"]);
  });
}

test("maxQueue bounds what waits for an offline peer, and limits count for each pair alone", async (t) => {
  const m = mesh(t, { maxQueue: 2, sendRatePerMin: 3 });
  await m.absent("b");
  const [a] = [await m.peer("a"), await m.peer("c")];
  const statuses = [];
  for (const to of "bbbccc") statuses.push((await a.send(to, "hi")).status);
  assert.deepEqual(statuses, ["queued", "queued", "full", "delivered", "delivered", "delivered"]);
});

test("a backlog that was sent slowly is no flood when it is taken in at once", async (t) => {
  const m = mesh(t, { sendRatePerMin: 2, recvRatePerMin: 2 });
  await m.absent("b");
  const a = await m.peer("a");
  const { systemClock } = await import("../../src/util/async.js");
  let minutesAgo = 20;
  const clock = t.mock.method(systemClock, "now", () => Date.now() - minutesAgo * 60_000);
  for (const text of numbered(10)) {
    assert.equal((await a.send("b", text)).status, "queued");
    minutesAgo--;
  }
  clock.mock.restore();
  assert.deepEqual(await waitForTexts(await m.peer("b"), 10), numbered(10));
});

test("a message over the recipient's own size limit is refused with both numbers", async (t) => {
  const m = mesh(t);
  await m.peer("b", { maxMessageBytes: 4 });
  const { status, detail } = await (await m.peer("a")).send("b", "12345");
  assert.equal(status, "refused");
  assert.match(detail, /5 bytes.* 4/);
});

test("the reply after maxHops is held, and accepting it starts the count again", async (t) => {
  const m = mesh(t, { maxHops: 3 });
  const [a, b] = [await m.peer("a"), await m.peer("b")];
  let last = await a.send("b", "hop");
  const statuses = [last.status];
  for (const from of [b, a, b, a, b, a, b]) {
    if (last.status === "held") await from.accept(last.id);
    last = await from.send(undefined, "hop", { replyTo: last.id });
    statuses.push(last.status);
  }
  const round = ["delivered", "delivered", "delivered", "held"];
  assert.deepEqual(statuses, [...round, ...round]);
});
