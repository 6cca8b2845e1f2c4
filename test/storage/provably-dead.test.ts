import assert from "node:assert/strict";
import { mkdirSync, readdirSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { tryLock, withLock } from "../../src/storage/lock/lock.js";
import { currentOwner } from "../../src/storage/owner.js";
import { homeEnv, launch, ROOT } from "../support/cli.js";
import { inPlace, needsNamespaces, type Place } from "../support/namespaces.js";
import { scratch, until } from "../support/scratch.js";

function start(t: TestContext, home: string, place: Place, source: string) {
  const command = [process.execPath, "--import", import.meta.resolve("tsx"), "--input-type=module", "-e", source];
  const started = launch(inPlace(place, home, command), homeEnv(home));
  t.after(() => started.child.kill("SIGKILL"));
  return started;
}

const tryIt = (home: string) => `
  import { tryLock } from "${ROOT}src/storage/lock/lock.ts";
  console.log((await tryLock("${home}/lock")) ? "taken" : "held");`;

async function hold(t: TestContext, home: string, place: Place) {
  const source = `
    import { join } from "${ROOT}src/client.ts";
    await join({ name: "holder" });
    ${tryIt(home)}`;
  const holder = start(t, home, place, source);
  await until(() => holder.output.stdout === "taken\n", "the holder to take the lock");
  return holder;
}

const attempt = async (t: TestContext, home: string, place: Place) =>
  (await start(t, home, place, tryIt(home)).done).stdout.trim();

const holders: [string, Place, afterDeath: string][] = [
  ["another host name", { host: "renamed" }, "taken"],
  ["another pid namespace", { pids: true }, "taken"],
  ["another pid namespace and host name", { pids: true, host: "container" }, "taken"],
  ["another boot id", { boot: "clone" }, "held"],
  ["another boot id, pid namespace and host name", { boot: "vm", pids: true, host: "vm" }, "held"],
];

for (const [what, place, afterDeath] of holders) {
  test(`a lock from ${what} is held while its owner lives, and ${afterDeath} after`, needsNamespaces, async (t) => {
    const home = scratch(t);
    const holder = await hold(t, home, place);
    assert.equal(await tryLock(join(home, "lock")), undefined);
    holder.child.kill("SIGKILL");
    await holder.done;
    const wait = withLock(join(home, "lock"), async () => "taken", { timeoutMs: afterDeath === "taken" ? 10_000 : 50 });
    if (afterDeath === "taken") assert.equal(await wait, "taken");
    else await assert.rejects(wait, /of another machine, VM or container holds it\. If that has ended, remove that/);
  });
}

test("a restart frees the locks of that machine, and of no other", needsNamespaces, async (t) => {
  const home = scratch(t);
  const holder = await hold(t, home, { pids: true });
  holder.child.kill("SIGKILL");
  await holder.done;
  const restarted = { boot: "next", restarted: true };
  assert.equal(await attempt(t, home, { ...restarted, host: "other" }), "held");
  assert.equal(await attempt(t, home, { ...restarted, machineId: "other" }), "held");
  assert.equal(await attempt(t, home, restarted), "taken");
});

test("a claim of release 0.1.0 with another boot id is dead only if it is older than this boot", async (t) => {
  const { pid, start, namespace } = await currentOwner();
  const lock = join(scratch(t), "lock");
  const claim = join(lock, `owner.v1.${pid}.${start}.other.${namespace}.00ff`);
  mkdirSync(lock);
  writeFileSync(claim, "");
  assert.equal(await tryLock(lock), undefined);
  utimesSync(claim, 1, 1);
  assert.ok(await tryLock(lock));
});

test("release 0.1.0 can read our claim", async (t) => {
  const { pid, start, boot, namespace } = await currentOwner();
  const lock = join(scratch(t), "lock");
  await tryLock(lock);
  const asReleased = /^owner\.v1\.(\d+)\.([\w-]*)\.([\w-]*)\.([\w-]*)\./;
  assert.deepEqual(asReleased.exec(readdirSync(lock)[0]).slice(1), [`${pid}`, start, boot, namespace]);
});
