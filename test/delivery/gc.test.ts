import assert from "node:assert/strict";
import { existsSync, readdirSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { collectGarbage } from "../../src/delivery/gc.js";
import { readWorker, writeWorker } from "../../src/hosts/agents/record.js";
import { Registry } from "../../src/registry/registry.js";
import { mesh, waitForFinal, waitForTexts } from "../support/peers.js";
import { until } from "../support/scratch.js";

function age(folder: string, days: number) {
  const then = new Date(Date.now() - days * 86_400_000);
  for (const name of readdirSync(folder, { recursive: true })) utimesSync(join(folder, String(name)), then, then);
}

test("a dead peer's files go once its mail has expired, and not before", async (t) => {
  const { paths, peer, absent, child, entryPath, entry } = mesh(t);
  const dead = await absent(undefined, { cwd: "dead" });
  const written = await absent(undefined, { cwd: "written" });
  const patient = await absent(undefined, { cwd: "patient", offlineExpiryMs: 30 * 86_400_000 });
  const strict = await absent(undefined, { cwd: "strict", inboundPolicy: "hold" });
  const killed = await child("named");
  const { socket } = entry(killed.id).host;
  await killed.kill();
  const idle = await peer(undefined, { cwd: "idle" });
  await idle.send(dead.id, "long expired");
  age(paths.root, 8);
  const sender = await peer("sender");
  await sender.send(written.id, "still good");

  await peer("tidy", { heartbeatMs: 10 });
  await until(() => !existsSync(socket), "the dead socket to go");
  const has = ({ id }: { id: string }) => [entryPath(id), paths.mailbox(id).folder].map(existsSync);
  assert.deepEqual(has(dead), [false, false]);
  for (const kept of [written, patient, strict, killed, idle]) assert.deepEqual(has(kept), [true, true]);
  assert.deepEqual(await waitForTexts(await peer(undefined, { cwd: "written" }), 1), ["still good"]);
  assert.equal((await sender.send(idle.id, "hello")).status, "delivered");
});

test("a chosen name goes after 90 days, and can be used again", async (t) => {
  const { paths, peer, absent } = mesh(t);
  const { id } = await absent("old");
  age(paths.root, 91);
  const tidy = await peer("tidy", { heartbeatMs: 10 });
  await until(() => !existsSync(paths.mailbox(id).folder), "the mailbox to go");
  assert.deepEqual(await tidy.peers({ includeOffline: true }), []);
  await peer("old");
  assert.equal((await tidy.send("old", "hello")).status, "delivered");
});

test("a damaged file stays when its mailbox is cleared away", async (t) => {
  const { paths, peer, absent, entryPath } = mesh(t);
  const { id } = await absent("old");
  await (await peer("sender")).send("old", "hello");
  writeFileSync(join(paths.mailbox(id).drop, "mail.damaged"), "");
  age(paths.root, 91);
  await peer("tidy", { heartbeatMs: 10 });
  await until(() => !existsSync(entryPath(id)), "the entry to go");
  assert.deepEqual(readdirSync(paths.mailbox(id).drop), ["mail.damaged"]);
});

test("late mail from before a mailbox was cleared is unknown, since it may have been delivered", async (t) => {
  const { paths, peer, absent } = mesh(t);
  const { id } = await absent("old");
  const sender = await peer("sender");
  const sent = await sender.send("old", "hello");
  rmSync(paths.mailbox(id).folder, { recursive: true });
  await sender.close();
  await peer("old", { offlineExpiryMs: 1 });
  assert.equal(await waitForFinal(await peer("sender"), sent.id), "unknown");
});

test("a CLI worker that is still starting keeps its record", async (t) => {
  const { paths } = mesh(t);
  const record = { id: "cli_new", cli: "codex" as const, title: "api", parent: "ses_lead", rules: [], handed: [] };
  await writeWorker(paths, record);
  await collectGarbage(paths, new Registry(paths.registry, assert.fail), () => true);
  assert.deepEqual(await readWorker(paths, record.id), record);
});
