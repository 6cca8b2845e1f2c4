import assert from "node:assert/strict";
import { lstatSync, readdirSync, readFileSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { disk } from "../../src/storage/disk.js";
import { encodeHeader } from "../../src/storage/journal-format.js";
import { mesh, numbered, UNTHROTTLED, waitForFinal, waitForTexts } from "../support/peers.js";
import { until } from "../support/scratch.js";

const noSpace = () => Object.assign(new Error("ENOSPC: no space left on device"), { code: "ENOSPC" });

/** While `full` holds a mailbox's id, an append to its journal writes half of its bytes and fails. */
function fillable(t) {
  const state = { full: undefined, failures: 0 };
  const { openAppend } = disk;
  t.mock.method(disk, "openAppend", async (path) => {
    const file = await openAppend(path);
    const append = async (bytes) => {
      if (!state.full || !path.includes(state.full)) return file.append(bytes);
      await file.append(bytes.subarray(0, bytes.length >> 1));
      state.failures++;
      throw noSpace();
    };
    return { ...file, append };
  });
  return state;
}

test("on a full disk a send fails and leaves nothing, and it works again when there is room", async (t) => {
  const [m, space] = [mesh(t), fillable(t)];
  const [a, b] = [await m.peer("a"), await m.peer("b")];
  await a.send("b", "m0");
  space.full = a.id;
  for (const { status, detail } of await Promise.all([a.send("b", "lost", { id: "x" }), a.send("b", "lost too")])) {
    assert.equal(status, "error");
    assert.match(detail, /no space left.*Make room/);
  }
  await assert.rejects(a.status("x"), /has sent no message/);
  space.full = undefined;
  assert.equal((await a.send("b", "m1", { id: "x" })).status, "delivered");
  await a.close();
  await (await m.peer("a")).send("b", "m2");
  assert.deepEqual(b.texts(), numbered(3));
  assert.deepEqual(
    m.warnings.filter((text) => /damaged/.test(text)),
    [],
  );
});

test("a recipient with a full disk gives no receipt, and gets the mail once when there is room", async (t) => {
  const [m, space] = [mesh(t, { sweepMs: 100 }), fillable(t)];
  const [a, b] = [await m.peer("a"), await m.peer("b")];
  space.full = b.id;
  const sends = numbered(3).map((id) => a.send("b", id, { id }));
  await until(() => space.failures > 1, "two failed writes");
  assert.deepEqual([await a.status("m0"), b.texts()], [{ receipt: "pending", final: null, seen: false }, []]);
  space.full = undefined;
  await Promise.all(sends);
  assert.equal(await waitForFinal(a, "m2"), "delivered");
  assert.deepEqual(b.texts(), numbered(3));
});

test("a damaged journal is set aside and reported, and mail flows both ways", async (t) => {
  const m = mesh(t);
  const [a, before] = [await m.peer("a"), await m.peer("b")];
  await a.send("b", "m0");
  await before.send("a", "m0");
  await before.close();
  const { journal } = m.paths.mailbox(before.id);
  const damaged = readFileSync(journal).fill(0x55, 120);
  writeFileSync(journal, damaged);
  const b = await m.peer("b");
  assert.deepEqual(readFileSync(/kept as (.*)\.$/.exec(await m.warned(/journal is damaged/))[1]), damaged);
  assert.equal((await a.send("b", "m1")).status, "delivered");
  assert.equal((await b.send("a", "m1")).status, "delivered");
  assert.deepEqual([a.texts(), b.texts()], [numbered(2), ["m1"]]);
});

test("a journal of a later release is refused and left alone", async (t) => {
  const m = mesh(t);
  const { journal } = m.paths.mailbox((await m.absent("b")).id);
  const bytes = Buffer.concat([encodeHeader(Buffer.alloc(8), 2), Buffer.from("from the future")]);
  writeFileSync(journal, bytes);
  for (let tries = 0; tries < 2; tries++) await assert.rejects(m.peer("b"), /format 2.*Upgrade/);
  assert.deepEqual(readFileSync(journal), bytes);
});

for (const meeting of ["meet", "never meet"]) {
  test(`a damaged drop file is set aside and sent again in its place, when the two ${meeting}`, async (t) => {
    const m = mesh(t);
    const { id } = await m.absent("b");
    const [a, c] = [await m.peer("a"), await m.peer("c")];
    for (const text of numbered(3)) await a.send("b", text);
    truncateSync(m.dropped(id)[1], 20);
    await c.send("b", "other");
    await a.close();
    const first = await m.peer("b");
    await m.warned(/damaged.*set aside/);
    assert.deepEqual((await waitForTexts(first, 2)).sort(), ["m0", "other"]);
    if (meeting === "meet") {
      await m.peer("a");
      assert.deepEqual((await waitForTexts(first, 4)).slice(2), ["m1", "m2"]);
    } else {
      await first.close();
      await m.absent("a");
      assert.deepEqual(await waitForTexts(await m.peer("b"), 2), ["m1", "m2"]);
    }
    assert.equal(m.dropped(id).filter((path) => path.endsWith(".damaged")).length, 1);
  });
}

test("compaction bounds a journal, and keeps statuses, held mail, waiting mail and used ids", async (t) => {
  const m = mesh(t, UNTHROTTLED);
  await m.absent("away");
  const [a, b] = [await m.peer("a"), await m.peer("b", { inboundPolicy: "auto" })];
  await (await m.peer("far", { cwd: "far" })).send("b", "\ufeffheld");
  await a.send("away", "waiting", { id: "waiting" });
  for (const batch of numbered(75)) {
    await Promise.all(numbered(20, `${batch}-`).map((id) => a.send("b", "x".repeat(8000), { id })));
  }
  await waitForTexts(b, 1500);
  await Promise.all([a.close(), b.close()]);
  // Of 12 MB, the sender keeps its last 200 texts for the log, and the start of each older one.
  const size = ({ id }) => statSync(m.paths.mailbox(id).journal).size;
  assert.ok(size(a) < 6.5e6 && size(b) < 3e6, `${size(a)} and ${size(b)} bytes`);
  const [a2, b2] = [await m.peer("a"), await m.peer("b")];
  assert.equal((await a2.status("m0-0")).final, "delivered");
  assert.equal((await a2.send("b", "again", { id: "m0-0" })).status, "duplicate");
  assert.deepEqual(
    (await b2.held()).map(({ text }) => text),
    ["\ufeffheld"],
  );
  await a2.send("b", "new");
  assert.deepEqual(b2.texts(), ["new"]);
  assert.deepEqual(await waitForTexts(await m.peer("away"), 1), ["waiting"]);
});

test("a compaction that fails after its rename doubles nothing", async (t) => {
  const m = mesh(t, { ...UNTHROTTLED, maxMessageBytes: 200_000 });
  const [a, b] = [await m.peer("a"), await m.peer("b", { inboundPolicy: "hold" })];
  const { folder } = m.paths.mailbox(b.id);
  const { syncFolder } = disk;
  let failed = false;
  t.mock.method(disk, "syncFolder", async (path) => {
    if (path !== folder || failed) return syncFolder(path);
    failed = true;
    throw noSpace();
  });
  // A large message takes the journal past its bound, so the next small one is in the batch that compacts.
  let kept = 0;
  while (kept < 50 && !failed) {
    const { id } = await a.send("b", "x".repeat(200_000));
    await a.send("b", `m${kept++}`);
    await b.drop(id);
  }
  assert.ok(failed);
  await b.close();
  const held = await (await m.peer("b")).held();
  assert.deepEqual(
    held.map(({ text }) => text),
    numbered(kept),
  );
});

test("folders are 0700 and files and sockets 0600, whatever the umask", async (t) => {
  const umask = process.umask(0);
  t.after(() => process.umask(umask));
  const m = mesh(t);
  await m.absent("b");
  await (await m.peer("a")).send("b", "secret");
  const names = readdirSync(m.paths.root, { recursive: true });
  for (const part of [/\.sock$/, /\.new$/, /journal$/, /\.json$/]) assert.ok(names.some((name) => part.test(name)));
  for (const name of ["", ...names]) {
    const stats = lstatSync(join(m.paths.root, name), { throwIfNoEntry: false });
    if (stats && !stats.isSymbolicLink()) assert.equal(stats.mode & 0o777, stats.isDirectory() ? 0o700 : 0o600, name);
  }
});
