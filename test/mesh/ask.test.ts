import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { mesh, waitForFinal, waitForTexts } from "../support/peers.js";
import { until } from "../support/scratch.js";

const WAIT = { waitSeconds: 30 };

test("a reply is returned to the asker, and not delivered again, in this run or the next", async (t) => {
  const { peer } = mesh(t);
  const answers = [];
  const oracle = await peer("oracle", {
    onMessage: async ({ id, text }) => answers.push(await oracle.send(undefined, `${text}!`, { replyTo: id })),
  });
  const asker = await peer("asker");
  const { id, status, reply } = await asker.send("oracle", "six", WAIT);
  assert.deepEqual([status, reply.text, reply.replyTo, reply.from.name], ["delivered", "six!", id, "oracle"]);
  assert.equal((await until(() => answers[0], "the reply's outcome")).status, "delivered");
  await asker.close();
  const again = await peer("asker");
  await oracle.send("asker", "other mail");
  assert.deepEqual([asker.texts(), again.texts()], [[], ["other mail"]]);
});

test("parallel asks get their own answers, in whatever order those come", async (t) => {
  const { peer } = mesh(t);
  const [asker, oracle] = [await peer("asker"), await peer("oracle")];
  const asks = ["a", "b", "c"].map((text) => asker.send("oracle", text, WAIT));
  await waitForTexts(oracle, 3);
  for (const { id, text } of oracle.got.toReversed()) await oracle.send(undefined, text.repeat(2), { replyTo: id });
  assert.deepEqual(
    (await Promise.all(asks)).map(({ reply }) => reply.text),
    ["aa", "bb", "cc"],
  );
  assert.deepEqual(asker.texts(), []);
});

test("a late reply, and a second one, arrive as ordinary mail", async (t) => {
  const { peer } = mesh(t);
  const [asker, oracle] = [await peer("asker"), await peer("oracle")];
  const late = await asker.send("oracle", "slow", { waitSeconds: 0.05 });
  assert.deepEqual([late.status, late.reply, late.noReply], ["delivered", undefined, "none came within 0.05 s"]);
  await oracle.send(undefined, "late", { replyTo: late.id });
  const asked = asker.send("oracle", "quick", { ...WAIT, id: "q" });
  await waitForTexts(oracle, 2);
  await Promise.all(["first", "second"].map((text) => oracle.send(undefined, text, { replyTo: "q" })));
  assert.equal((await asked).reply.text, "first");
  assert.deepEqual(await waitForTexts(asker, 2), ["late", "second"]);
});

for (const size of [2, 5]) {
  test(`in a ring of ${size} asks exactly one returns at once, and says why`, async (t) => {
    const { peer } = mesh(t);
    const ring = [];
    for (let n = 0; n < size; n++) ring.push(await peer(`p${n}`));
    const asks = ring.map((one, n) => one.send(`p${(n + 1) % size}`, "well?", WAIT));
    const first = await Promise.race(asks);
    assert.match(first.noReply, /^waiting would deadlock: you asked "p\d"/);
    assert.equal(first.noReply.match(/"p\d"/g).length, size - 1);
    for (const one of ring) {
      await waitForTexts(one, 1);
      await one.send(undefined, "yes", { replyTo: one.got.find(({ text }) => text === "well?").id });
    }
    assert.equal((await Promise.all(asks)).filter(({ reply }) => reply?.text === "yes").length, size - 1);
  });
}

test("a reply that asks back is no ring", async (t) => {
  const { peer } = mesh(t);
  const [asker, oracle] = [await peer("asker"), await peer("oracle")];
  const asked = asker.send("oracle", "where?", WAIT);
  await waitForTexts(oracle, 1);
  const back = oracle.send(undefined, "where what?", { ...WAIT, replyTo: oracle.got[0].id });
  await asker.send(undefined, "the config", { replyTo: (await asked).reply.id });
  assert.equal((await back).reply.text, "the config");
});

test("the wait of a killed asker closes no ring", async (t) => {
  const { peer, child } = mesh(t);
  const [asker, oracle] = [await child("asker"), await peer("oracle")];
  void asker.send("oracle", "well?", WAIT);
  await waitForTexts(oracle, 1);
  await asker.kill();
  assert.equal((await oracle.send("asker", "and you?", { waitSeconds: 0.05 })).noReply, "none came within 0.05 s");
});

test("an ask survives a restart of the one asked", async (t) => {
  const { peer, child } = mesh(t);
  const [asker, first] = [await peer("asker"), await child("oracle", { hangAt: "well?" })];
  const asked = asker.send("oracle", "well?", { ...WAIT, id: "q" });
  await until(async () => (await asker.status("q").catch(() => {}))?.receipt === "accepted", "the receipt");
  await first.kill();
  const second = await peer("oracle");
  await waitForTexts(second, 1);
  await second.send(undefined, "back again", { replyTo: "q" });
  assert.equal((await asked).reply.text, "back again");
});

test("a wait ends when its question is refused or dropped, or its asker closes", async (t) => {
  const { peer } = mesh(t);
  const asker = await peer("asker");
  await peer("closed", { inboundPolicy: "refuse" });
  const wary = await peer("wary", { inboundPolicy: "hold" });
  assert.equal((await asker.send("closed", "well?", WAIT)).status, "refused");
  const dropped = asker.send("wary", "well?", WAIT);
  await wary.drop((await until(async () => (await wary.held())[0], "held mail")).id);
  assert.deepEqual(
    [(await dropped).status, (await dropped).noReply],
    ["refused", "the message was not delivered, as far as is known"],
  );
  const open = asker.send("wary", "still?", WAIT);
  await until(async () => (await wary.held())[0], "held mail");
  await asker.close();
  assert.match((await open).noReply, /closed/);
});

test("a wrong wait sends nothing", async (t) => {
  const { peer } = mesh(t);
  const [asker, oracle] = [await peer("asker"), await peer("oracle")];
  for (const waitSeconds of [601, -1, Number.NaN, "5"]) {
    assert.match((await asker.send("oracle", "no", { waitSeconds } as never)).detail, /from 0 to 600/);
  }
  assert.match((await asker.send("@all", "no", WAIT)).detail, /one recipient/);
  await asker.send("oracle", "yes");
  assert.deepEqual(oracle.texts(), ["yes"]);
});

test("@project and @all reach each live peer once, in order, with a status for each", async (t) => {
  const { root, peer, absent } = mesh(t);
  mkdirSync(join(root, "app"));
  execFileSync("git", ["init", "--quiet"], { cwd: join(root, "app") });
  const me = await peer("me", { cwd: "app" });
  assert.match((await me.send("@all", "anyone?")).detail, /nobody else in @all is online/);
  const [near, far] = [await peer("near", { cwd: "app/src" }), await peer("far", { cwd: "other" })];
  await peer("wary", { cwd: "app", inboundPolicy: "hold" });
  await absent("gone", { cwd: "app" });
  const [project, all] = await Promise.all([
    me.send("@Project", "one"),
    me.send("@all", "two", { id: "x" }),
    me.send("near", "three"),
  ]);
  const statuses = ({ results }) => results.map(({ to, status }) => `${to.name} ${status}`);
  assert.deepEqual([project.status, statuses(project)], ["held", ["near delivered", "wary held"]]);
  assert.deepEqual(statuses(all), ["far delivered", "near delivered", "wary held"]);
  assert.equal(await waitForFinal(me, all.results[0].id), "delivered");
  assert.equal((await me.send("@all", "two", { id: "x" })).status, "duplicate");
  assert.deepEqual([near.texts(), far.texts()], [["one", "two", "three"], ["two"]]);
  assert.match((await me.send("@team", "no")).detail, /Use @project or @all/);
});

test("a wait ends, and says so, when the reply is held", async (t) => {
  const { peer } = mesh(t);
  const [asker, oracle] = [await peer("asker", { inboundPolicy: "hold" }), await peer("oracle")];
  const asked = asker.send("oracle", "well?", { ...WAIT, id: "q" });
  await waitForTexts(oracle, 1);
  await oracle.send(undefined, "yes", { replyTo: "q" });
  assert.match((await asked).noReply, /is held/);
  await asker.accept("all");
  assert.deepEqual(await waitForTexts(asker, 1), ["yes"]);
});
