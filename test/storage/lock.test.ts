import assert from "node:assert/strict";
import { type ChildProcess, fork, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { LockTimeoutError, tryLock, withLock } from "../../src/storage/lock/lock.js";
import { currentOwner, isDead, type Owner } from "../../src/storage/owner.js";
import { scratch, until } from "../support/scratch.js";

const self = await currentOwner();

async function contender(t: TestContext, path: string) {
  const child = fork(new URL("contender.ts", import.meta.url), [path], { execArgv: ["--import", "tsx"] });
  t.after(() => void child.kill("SIGKILL"));
  await once(child, "message");
  return child;
}

async function ask(child: ChildProcess, command: string) {
  child.send(command);
  return (await once(child, "message"))[0];
}

async function kill(child: ChildProcess) {
  child.kill("SIGKILL");
  await once(child, "exit");
}

// Spelled out here because other versions must be able to read it.
const claim = (owner: Owner) => `owner.v1.${owner.pid}.${owner.start}.${owner.boot}.${owner.namespace}.00ff`;

function plant(path: string, name: string) {
  mkdirSync(path, { recursive: true });
  writeFileSync(join(path, name), "");
}

// Starting Node 1,000 times is too slow. Every 50th holder takes the lock itself; the others are `sleep` processes
// with a claim written for them. All are really killed.
test("four contenders for a killed holder's lock have one winner in each of 1,000 rounds", async (t) => {
  const folder = scratch(t);
  const path = join(folder, "lock");
  const contenders = await Promise.all([1, 2, 3, 4].map(() => contender(t, path)));
  for (let round = 0; round < 1000; round++) {
    const real = round % 50 === 0;
    const holder = real ? await contender(t, path) : spawn("sleep", ["60"], { stdio: "ignore" });
    if (real) assert.equal(await ask(holder, "try"), true);
    else plant(path, claim({ ...self, pid: holder.pid, start: "" }));
    const early = await tryLock(path);
    await kill(holder);
    assert.equal(early, undefined);
    const won = await Promise.all(contenders.map((child) => ask(child, "try")));
    assert.equal(won.filter(Boolean).length, 1, `round ${round}`);
    await ask(contenders[won.indexOf(true)], "release");
  }
  assert.deepEqual(readdirSync(folder), []);
});

test("no update is lost when processes share a counter under the lock", async (t) => {
  const path = join(scratch(t), "lock");
  writeFileSync(`${path}.count`, "0");
  await Promise.all([1, 2, 3].map(async () => ask(await contender(t, path), "count")));
  assert.equal(readFileSync(`${path}.count`, "utf8"), "75");
});

test("a stopped holder keeps even an old lock, the waiter names it, and its death frees it at once", async (t) => {
  const path = join(scratch(t), "lock");
  const holder = await contender(t, path);
  await ask(holder, "try");
  holder.kill("SIGSTOP");
  utimesSync(path, 1, 1);
  await assert.rejects(
    withLock(path, async () => assert.fail("got the lock"), { timeoutMs: 100 }),
    (error) => error instanceof LockTimeoutError && error.message.includes(`kill -CONT ${holder.pid}`),
  );
  await kill(holder);
  assert.ok(await tryLock(path));
});

test("a reused pid frees a lock; another boot id alone, another namespace or a newer claim does not", async (t) => {
  const cases: [string, boolean][] = [
    [claim({ ...self, start: "1" }), true],
    [claim({ ...self, pid: process.ppid, start: "99999999999" }), true],
    [claim({ ...self, boot: "other" }), false],
    [claim(self), false],
    [claim({ ...self, start: "1", namespace: "other" }), false],
    ["owner.v2.unknown", false],
  ];
  for (const [name, free] of cases) {
    const path = join(scratch(t), "lock");
    plant(path, name);
    assert.equal((await tryLock(path)) !== undefined, free, name);
  }
});

test("a zombie is dead", async (t) => {
  const parent = spawn("sh", ["-c", "sleep 60 & echo $!; exec sleep 60"]);
  t.after(() => void parent.kill("SIGKILL"));
  const pid = Number(String((await once(parent.stdout, "data"))[0]));
  const owner = { ...self, pid, start: "" };
  parent.kill("SIGSTOP");
  assert.equal(await isDead(owner), false);
  process.kill(pid, "SIGKILL");
  await until(() => isDead(owner), "the zombie to count as dead");
  assert.doesNotThrow(() => process.kill(pid, 0));
});

test("a repeated or late release never frees a successor's lock", async (t) => {
  const path = join(scratch(t), "lock");
  const first = await tryLock(path);
  await first.release();
  const second = await tryLock(path);
  await first.release();
  assert.equal(await tryLock(path), undefined);
  rmSync(path, { recursive: true });
  const third = await tryLock(path);
  await second.release();
  assert.equal(await tryLock(path), undefined);
  await third.release();
  assert.ok(await tryLock(path));
});

test("callers in one process go in order, past one that fails and one that gives up", async (t) => {
  const path = join(scratch(t), "lock");
  const order = [];
  const gaveUp = (): Promise<void> => assert.rejects(impatient, LockTimeoutError);
  const first = withLock(path, () => gaveUp().then(() => order.push("first")));
  const impatient = withLock(path, async () => order.push("impatient"), { timeoutMs: 20 });
  const failing = withLock(path, () => Promise.reject(new Error("no luck")));
  const rest = [1, 2, 3].map((n) => withLock(path, async () => order.push(n)));
  await Promise.all([first, gaveUp(), assert.rejects(failing, /no luck/), ...rest]);
  assert.deepEqual(order, ["first", 1, 2, 3]);
});

test("a stray file and a dead builder's folder are cleared; a stray folder is named", async (t) => {
  const folder = scratch(t);
  const path = join(folder, "lock");
  const dead = claim({ ...self, start: "1" });
  plant(path, ".DS_Store");
  plant(join(folder, `.aside.${dead}`), dead);
  plant(join(folder, `.aside.${claim(self)}`), claim(self));
  await (await tryLock(path)).release();
  assert.deepEqual(readdirSync(folder), [`.aside.${claim(self)}`]);
  plant(join(path, "photos"), "cat.jpg");
  await assert.rejects(tryLock(path), /blocked by photos/);
});
