import assert from "node:assert/strict";
import { test } from "node:test";
import { mesh } from "../support/peers.js";

test("a peer answers to its id, its name in any letter case, and the directory in its default name", async (t) => {
  const m = mesh(t);
  const [a, named, plain] = [
    await m.peer("a"),
    await m.peer("Code Review"),
    await m.peer(undefined, { cwd: "Café App" }),
  ];
  assert.match(plain.name, /^Cafe-App-[0-9a-f]{4}$/);
  for (const [peer, spellings] of [
    [named, [named.id, named.id.toUpperCase(), "code review", " CODE REVIEW "]],
    [plain, [plain.name, "cafe-app", "Café App", "Cafe\u0301 App"]],
  ]) {
    for (const to of spellings) assert.equal((await a.send(to, to)).status, "delivered", to);
    assert.deepEqual(peer.texts(), spellings);
  }
});

test("several matches list their ids, and a live peer comes before an offline one", async (t) => {
  const m = mesh(t);
  const [a, one, two] = [
    await m.peer("a"),
    await m.peer(undefined, { cwd: "x/api" }),
    await m.peer(undefined, { cwd: "y/api" }),
  ];
  const { status, detail } = await a.send("api", "which?");
  assert.equal(status, "error");
  for (const { id } of [one, two]) assert.ok(detail.includes(id), detail);
  await one.close();
  assert.equal((await a.send("api", "live")).status, "delivered");
  assert.deepEqual(two.texts(), ["live"]);
  await two.close();
  assert.match((await a.send("api", "which?")).detail, /matches 2 peers/);
});

test("an unknown name lists the nearest ones", async (t) => {
  const m = mesh(t);
  const a = await m.peer("a");
  assert.match((await a.send("backnd", "hi")).detail, /No other peer has joined/);
  for (const name of ["frontend", "backend"]) await m.peer(name);
  assert.match((await a.send("backnd", "hi")).detail, /nearest names are "backend", "frontend"/);
});

test("one of many that ask for a name at once gets it, and the name keeps its id", async (t) => {
  const m = mesh(t);
  const tries = await Promise.allSettled(["bot", "BOT", "Bot", "bot"].map((name) => m.peer(name)));
  const winners = tries.filter(({ status }) => status === "fulfilled");
  assert.equal(winners.length, 1);
  for (const { reason } of tries) if (reason) assert.match(reason.message, /taken by a live peer/);
  assert.equal((await (await m.peer("a")).send("bot", "hi")).status, "delivered");
  await winners[0].value.close();
  assert.equal((await m.peer("bOt")).id, winners[0].value.id);
});

test("peers lists the others, and offline ones only when asked", async (t) => {
  const m = mesh(t);
  const [a, gone, here] = [await m.peer("a"), await m.absent("gone"), await m.peer("here")];
  const row = ({ id, name }, state) => ({ id, name, directory: m.root, state });
  assert.deepEqual(await a.peers(), [row(here, "idle")]);
  assert.deepEqual(await a.peers({ includeOffline: true }), [row(here, "idle"), row(gone, "offline")]);
});
