import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { collectGarbage } from "../../src/delivery/gc.js";
import { attachment } from "../../src/mailbox/attachment.js";
import { Registry } from "../../src/registry/registry.js";
import { homeEnv } from "../support/cli.js";
import { assertCopy, listCopies, TEN_MIB, writeSample } from "../support/files.js";
import { mcp } from "../support/mcp.js";
import { mesh, waitForFinal, waitForTexts } from "../support/peers.js";
import { until } from "../support/scratch.js";

test("10 MiB arrive whole and in order, as a copy that outlives the original", async (t) => {
  const { peer, root } = mesh(t);
  const [ann, bob] = [await peer("ann"), await peer("bob")];
  const big = writeSample(root, "big.bin", TEN_MIB);
  const empty = writeSample(root, "é 😀.txt", 0);
  const text = "x".repeat(8192);
  await Promise.all([
    ann.send("bob", "before"),
    ann.send("bob", text, { files: [big.path, empty.path] }),
    ann.send("bob", "after"),
  ]);
  fs.writeFileSync(big.path, "changed");
  assert.deepEqual(await waitForTexts(bob, 3), ["before", text, "after"]);
  assertCopy(bob.got[1].files[0], big);
  assertCopy(bob.got[1].files[1], empty);
  assert.equal("files" in bob.got[0], false);
});

test("files survive a kill of the sender, and of the recipient in the middle of its handler", async (t) => {
  const { peer, absent, child, root } = mesh(t);
  await absent("bob");
  const big = writeSample(root, "big.bin", TEN_MIB);
  const ann = await child("ann");
  const { id, status } = await ann.send("bob", "log", { files: [big.path] });
  assert.equal(status, "queued");
  await ann.kill();
  fs.rmSync(big.path);
  const dying = await child("bob", { hangAt: "log" });
  await waitForTexts(dying, 1);
  await dying.kill();
  const bob = await peer("bob");
  await waitForTexts(bob, 1);
  assertCopy(bob.got[0].files[0], big);
  assert.equal(await waitForFinal(await peer("ann"), id), "delivered");
});

test("a reply that was waited for has its files, and each peer of a group gets its own copy", async (t) => {
  const { peer, root } = mesh(t);
  const [ann, bob, cy] = [await peer("ann"), await peer("bob"), await peer("cy")];
  const log = writeSample(root, "a.log", 100);
  const asking = ann.send("bob", "the log?", { id: "q", waitSeconds: 60 });
  await waitForTexts(bob, 1);
  await bob.send(undefined, "here", { replyTo: "q", files: [log.path] });
  assertCopy((await asking).reply.files[0], log);

  await ann.send("@all", "for all", { files: [log.path] });
  await Promise.all([waitForTexts(bob, 2), waitForTexts(cy, 1)]);
  fs.writeFileSync(bob.got[1].files[0].path, "bob's notes");
  assertCopy(cy.got[0].files[0], log);
});

test("held files can be inspected, and copies go with mail that is dropped, refused, repeated or expired", async (t) => {
  const { peer, absent, root, paths } = mesh(t);
  const [ann, bob] = [await peer("ann"), await peer("bob", { inboundPolicy: "hold" })];
  const log = writeSample(root, "a.log", 100);
  const files = [log.path];
  for (const id of ["kept", "dropped"]) await ann.send("bob", id, { id, files });
  assert.equal((await ann.send("bob", "kept", { id: "kept", files })).status, "duplicate");
  await until(async () => (await bob.held()).length === 2, "both to be held");
  assertCopy((await bob.held())[1].files[0], log);
  await bob.drop("dropped");
  await bob.accept("kept");
  await waitForTexts(bob, 1);
  await until(() => listCopies(paths, bob.id).length === 1, "one copy to be left");
  assertCopy(bob.got[0].files[0], log);

  const [strict, away] = [await peer("strict", { inboundPolicy: "refuse" }), await absent("away")];
  const hasty = await peer("hasty", { offlineExpiryMs: 1000 });
  assert.equal(await waitForFinal(ann, (await ann.send("strict", "no", { files })).id), "refused");
  assert.equal(await waitForFinal(hasty, (await hasty.send("away", "late", { files })).id), "expired");
  await until(() => [strict, away].every(({ id }) => listCopies(paths, id).length === 0), "the copies to go");
});

test("mail whose copy was cut short is refused, and later mail goes on", async (t) => {
  const { peer, absent, root, paths } = mesh(t);
  const [ann, { id: bobId }] = [await peer("ann"), await absent("bob")];
  const { id } = await ann.send("bob", "cut", { files: [writeSample(root, "a.log", 100).path] });
  await ann.send("bob", "next");
  await ann.close();
  fs.truncateSync(join(listCopies(paths, bobId)[0], "a.log"), 50);
  assert.deepEqual(await waitForTexts(await peer("bob"), 1), ["next"]);
  await until(() => listCopies(paths, bobId).length === 0, "the rest of the copy to go");
  assert.equal(await waitForFinal(await peer("ann"), id), "refused");
});

test("an old copy that no message names is collected, and neither a fresh one nor a delivered one is", async (t) => {
  const { peer, root, paths } = mesh(t);
  const [ann, bob] = [await peer("ann"), await peer("bob")];
  await ann.send("bob", "log", { files: [writeSample(root, "a.log", 1).path] });
  await waitForTexts(bob, 1);
  await bob.close();
  const delivered = dirname(bob.got[0].files[0].path);
  const [orphan, fresh] = ["a", "b"].map((digit) => join(paths.files(bob.id), digit.repeat(24)));
  for (const folder of [orphan, fresh]) writeSample(folder, "half", 1);
  for (const folder of [orphan, delivered]) fs.utimesSync(folder, 1, 1);
  await (await peer("bob")).close();
  assert.deepEqual(listCopies(paths, bob.id).sort(), [delivered, fresh].sort());
});

test("a mailbox that is cleared away takes its files with it", async (t) => {
  const { peer, root, paths, entryPath } = mesh(t);
  const [ann, bob] = [await peer("ann"), await peer("bob")];
  await ann.send("bob", "log", { files: [writeSample(root, "a.log", 1).path] });
  await waitForTexts(bob, 1);
  await ann.close();
  await bob.close();
  const { folder } = paths.mailbox(bob.id);
  const inside = fs.readdirSync(folder, { recursive: true, encoding: "utf8" }).map((name) => join(folder, name));
  for (const path of [entryPath(bob.id), ...inside]) fs.utimesSync(path, 1, 1);
  fs.mkdirSync(join(paths.cliWorker(bob.id), "home"), { recursive: true });
  fs.symlinkSync(root, join(paths.cliWorker(bob.id), "home", "link"));
  fs.utimesSync(paths.cliWorker(bob.id), 1, 1);
  await collectGarbage(paths, new Registry(paths.registry, assert.fail), () => true);
  assert.equal(fs.existsSync(folder), false);
  assert.ok(fs.existsSync(join(root, "a.log")), "links are not followed");
});

test("an agent on MCP attaches a file by a relative path, and is told where its own are", async (t) => {
  const { peer, root } = mesh(t);
  const [bob, { call }] = [await peer("bob"), await mcp(t, homeEnv(root), { args: ["--name", "ann"], cwd: root })];
  const log = writeSample(root, "a.log", 100);
  await call("send_message", { to: "bob", message: "look", files: ["a.log"] });
  await waitForTexts(bob, 1);
  assertCopy(bob.got[0].files[0], log);
  await bob.send("ann", "and back", { files: [log.path] });
  const mail = await call("read_messages", { wait_seconds: 30 });
  assertCopy(JSON.parse(/^Attached files .*?: (\[.*\])$/m.exec(mail)[1])[0], log);
});

test("bad files are refused with the cause, nothing is sent, and equal names are told apart", async (t) => {
  const { peer, root, paths } = mesh(t);
  const [ann, bob] = [await peer("ann"), await peer("bob")];
  const at = (name: string) => join(root, name);
  const good = writeSample(root, "good.txt", 1).path;
  fs.truncateSync(writeSample(root, "huge", 0).path, 2 ** 36);
  fs.truncateSync(writeSample(root, "full", 0).path, TEN_MIB);
  fs.chmodSync(writeSample(root, "locked", 1).path, 0);
  execFileSync("mkfifo", [at("pipe")]);
  const cases: [unknown, RegExp][] = [
    [[good, at("missing")], /missing" cannot be attached: there is no such file/],
    [[at("huge")], /68,719,476,736 bytes and the limit is 10,485,760/],
    [[at("full"), good], /10,485,761 bytes/],
    [[root], /it is a folder/],
    [[at("pipe")], /pipe, socket or device/],
    [["/dev/zero"], /pipe, socket or device/],
    [Array(21).fill(good), /21 files are attached and the limit is 20/],
    [[writeSample(root, "a\u001b[2Jb", 1).path], /a␛\[2Jb" cannot be attached: its name has control characters/],
    [[""], /is empty/],
    [good, /must be a list of paths/],
    [[7], /must be a list of paths/],
  ];
  if (process.getuid() !== 0) cases.push([[at("locked")], /you may not read it/]);
  for (const [files, cause] of cases) {
    const { status, detail } = await ann.send("bob", "bad", { files: files as string[] });
    assert.equal(status, "error");
    assert.match(detail, cause);
  }
  assert.match((await ann.send("bob", "x".repeat(9120))).detail, /Attach it as a file/);
  assert.deepEqual(listCopies(paths, bob.id), []);

  const other = writeSample(at("sub"), "Good.txt", 5);
  await ann.send("bob", "two", { files: [good, other.path] });
  assert.deepEqual(await waitForTexts(bob, 1), ["two"]);
  assertCopy(bob.got[0].files[1], { ...other, name: "Good-2.txt" });
});

test("a frame cannot name a file outside its folder, or more bytes than the limit", () => {
  const valid = { id: randomBytes(12).toString("hex"), files: [{ name: "..a", bytes: TEN_MIB }], noteLength: 0 };
  assert.ok(attachment.safeParse(valid).success);
  const names = ["", ".", "..", "../a", "/a", "a\\b", "a\0", "a\nb", "é".repeat(128)];
  for (const change of [
    ...names.map((name) => ({ files: [{ name, bytes: 1 }] })),
    { files: ["a", "A"].map((name) => ({ name, bytes: 1 })) },
    { files: [{ name: "a", bytes: TEN_MIB + 1 }] },
    { id: "../drop" },
  ]) {
    assert.equal(attachment.safeParse({ ...valid, ...change }).success, false, JSON.stringify(change));
  }
});
