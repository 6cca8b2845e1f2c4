import assert from "node:assert/strict";
import { existsSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { mesh, waitForTexts } from "../support/peers.js";
import { until } from "../support/scratch.js";

const online = async (peer) => (await peer.peers()).map(({ name }) => name);

test("a dead peer whose pid now belongs to another process is offline, and its name is free", async (t) => {
  const m = mesh(t);
  const [a, b] = [await m.peer("a"), await m.child("b")];
  await b.kill();
  const entry = m.entry(b.id);
  entry.host.owner.pid = process.pid;
  writeFileSync(m.entryPath(b.id), JSON.stringify(entry));
  assert.deepEqual(await online(a), []);
  assert.equal((await a.send("b", "hi")).detail, "the recipient is offline");
  assert.deepEqual(await waitForTexts(await m.peer("b"), 1), ["hi"]);
});

test("a late heartbeat makes a peer offline only if it does not answer", async (t) => {
  const m = mesh(t, { heartbeatMs: 600_000 });
  const [a, b] = [await m.peer("a"), await m.child("b")];
  utimesSync(m.entry(b.id).host.socket, 1, 1);
  assert.deepEqual(await online(a), ["b"]);
  b.signal("SIGSTOP");
  assert.deepEqual(await online(a), []);
});

test("a peer whose socket is removed binds again and gets the mail sent meanwhile", async (t) => {
  const m = mesh(t, { heartbeatMs: 200 });
  const [a, b] = [await m.peer("a"), await m.child("b")];
  b.signal("SIGSTOP");
  rmSync(m.entry(b.id).host.socket);
  assert.deepEqual(await online(a), []);
  assert.equal((await a.send("b", "m0")).status, "queued");
  b.signal("SIGCONT");
  await waitForTexts(b, 1);
  assert.deepEqual(await online(a), ["b"]);
  assert.equal((await a.send("b", "m1")).status, "delivered");
});

test("a storage path too long for a socket still carries mail", async (t) => {
  const m = mesh(t, {}, `${"deep é ".repeat(20)}/${"x".repeat(200)}`);
  const { XDG_RUNTIME_DIR } = process.env;
  process.env.XDG_RUNTIME_DIR = m.root;
  t.after(() => {
    if (XDG_RUNTIME_DIR) process.env.XDG_RUNTIME_DIR = XDG_RUNTIME_DIR;
    else delete process.env.XDG_RUNTIME_DIR;
  });
  const [a, b] = [await m.peer("a"), await m.peer("b")];
  assert.equal((await a.send("b", "hi")).status, "delivered");
  const { socket } = m.entry(b.id).host;
  assert.ok(socket.startsWith(`${m.root}/peermesh/`), socket);
  await Promise.all([a.close(), b.close()]);
  assert.equal(existsSync(socket), false);
});

test("a damaged entry is set aside and reported, and its idle peer registers again", async (t) => {
  const m = mesh(t, { heartbeatMs: 50 });
  const [a, b] = [await m.peer("a"), await m.peer("b")];
  writeFileSync(m.entryPath(b.id), '{"version":1,');
  await a.peers();
  await m.warned(/registry entry is damaged/);
  assert.equal(readFileSync(`${m.entryPath(b.id)}.damaged`, "utf8"), '{"version":1,');
  await until(async () => (await online(a)).includes("b"), "b to register again");
  assert.equal((await a.send("b", "hi")).status, "delivered");
});

test("live peers register again when the whole registry is removed", async (t) => {
  const m = mesh(t, { heartbeatMs: 50 });
  const [a] = [await m.peer("a"), await m.peer("b")];
  rmSync(m.paths.registry, { recursive: true });
  await until(async () => (await online(a)).includes("b"), "b to register again");
});

test("an entry with a BOM or unknown fields is read, and one of a later release is left alone", async (t) => {
  const m = mesh(t);
  const [a, b, c] = [await m.peer("a"), await m.absent("b"), await m.absent("c")];
  writeFileSync(m.entryPath(b.id), `\ufeff${JSON.stringify({ ...m.entry(b.id), colour: "red" })}\r\n`);
  writeFileSync(m.entryPath(c.id), '{"version":2}');
  assert.deepEqual(
    (await a.peers({ includeOffline: true })).map(({ name }) => name),
    ["b"],
  );
  assert.deepEqual([m.entry(c.id), m.warnings], [{ version: 2 }, []]);
});
