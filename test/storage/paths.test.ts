import assert from "node:assert/strict";
import {
  chmodSync,
  chownSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { writeAtomic } from "../../src/storage/atomic-file.js";
import { defaultStorageDir, listSocketFolders, makePrivateFolder, Paths } from "../../src/storage/paths.js";
import { scratch } from "../support/scratch.js";

const modeOf = (path: string) => statSync(path).mode & 0o777;

test("the storage folder is PEERMESH_DIR, else under an absolute XDG_DATA_HOME, else under HOME", () => {
  assert.equal(defaultStorageDir({ PEERMESH_DIR: "/p", XDG_DATA_HOME: "/x" }), "/p");
  assert.equal(defaultStorageDir({ PEERMESH_DIR: "~/p", HOME: "/h" }), "/h/p");
  assert.equal(defaultStorageDir({ PEERMESH_DIR: "", XDG_DATA_HOME: "/x" }), "/x/peermesh");
  assert.equal(defaultStorageDir({ XDG_DATA_HOME: "x", HOME: "/h" }), "/h/.local/share/peermesh");
});

test("prepare makes the folders private, and says what to do when it cannot", async (t) => {
  const folder = scratch(t);
  const paths = new Paths(folder);
  chmodSync(folder, 0o755);
  await paths.prepare();
  assert.deepEqual([folder, paths.registry, paths.mailboxes].map(modeOf), [0o700, 0o700, 0o700]);
  writeFileSync(join(folder, "file"), "");
  await assert.rejects(new Paths(join(folder, "file")).prepare(), /Set PEERMESH_DIR/);
  chmodSync(folder, 0o1777);
  await assert.rejects(paths.prepare(), /all users share/);
  assert.equal(modeOf(folder), 0o777);
});

test("another user's folder is refused", { skip: process.geteuid() !== 0 && "needs root" }, async (t) => {
  const folder = scratch(t);
  chownSync(folder, 12345, 12345);
  await assert.rejects(new Paths(folder).prepare(), /belongs to user 12345/);
  await assert.rejects(makePrivateFolder(folder), /belongs to user 12345/);
});

test("a private folder is 0700 and no link", async (t) => {
  const folder = scratch(t);
  await makePrivateFolder(join(folder, "run"));
  assert.equal(modeOf(join(folder, "run")), 0o700);
  symlinkSync(join(folder, "run"), join(folder, "link"));
  await assert.rejects(makePrivateFolder(join(folder, "link")), /is a link/);
});

test("a mailbox id cannot lead out of the mailboxes", () => {
  for (const id of ["", ".", "..", "../x", "a\0"]) assert.throws(() => new Paths("/r").mailbox(id), /not a mailbox id/);
});

test("socket folders come best first, and only those short enough in bytes", () => {
  const own = `peermesh-${process.geteuid()}`;
  const all = listSocketFolders(new Paths("/r"), { XDG_RUNTIME_DIR: "/x", TMPDIR: "/t" });
  assert.deepEqual(all, ["/r/run", "/x/peermesh", `/t/${own}`, `/tmp/${own}`]);
  assert.equal(listSocketFolders(new Paths(`/${"é".repeat(36)}a`), {}).length, 2);
  assert.deepEqual(listSocketFolders(new Paths(`/${"é".repeat(37)}`), {}), [`/tmp/${own}`]);
});

test("an atomic write is private unless told otherwise, and a failed one leaves nothing behind", async (t) => {
  const folder = scratch(t);
  const path = join(folder, "file");
  await writeAtomic(path, "old");
  assert.equal(modeOf(path), 0o600);
  await writeAtomic(path, "new", { mode: 0o664, sync: false });
  assert.deepEqual([readFileSync(path, "utf8"), modeOf(path)], ["new", 0o664]);
  mkdirSync(join(folder, "taken"));
  await assert.rejects(writeAtomic(join(folder, "taken"), "text"));
  assert.deepEqual(readdirSync(folder).sort(), ["file", "taken"]);
});
