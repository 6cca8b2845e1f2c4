/**
 * The files in golden/v1 were written by release 0.1.0; only the folder names and the boot id in two entries were
 * replaced. They are never made again: a later format gets a folder of its own beside them.
 *
 * Both journals are those of a client "keeper" with the same history, before and after a compaction. The two drop
 * files belong to the plain one. Their mail expires after a century.
 */
import assert from "node:assert/strict";
import { copyFileSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { Registry } from "../../src/registry/registry.js";
import { disk } from "../../src/storage/disk.js";
import { DropFolder } from "../../src/transport/drop-folder.js";
import { PacketReader } from "../../src/transport/packet.js";
import { mesh, waitForFinal, waitForTexts } from "../support/peers.js";
import { scratch } from "../support/scratch.js";
import { FRAMES } from "./golden-frames.js";

const KEEPER = "session-aa3171d8f7e7";
const AWAY = "session-af5ace7ca202";
const FRIEND = { id: "session-a5df4bc2ea5b", name: "friend" };
const STRANGER = { id: "session-4c9766d6b437", name: "stranger" };
const MAIL_FILE = `mail.${KEEPER}.bhftwkfhn2w3.0000000000000004.new`;
const ACKS_FILE = "acks.p2zkqn0uj31t.new";
const PARKED = "\ufeffparked é😀";

const golden = (name: string) => new URL(`golden/v1/${name}`, import.meta.url);

function place(name: string, folder: string, as = name) {
  mkdirSync(folder, { recursive: true });
  copyFileSync(golden(name), join(folder, as));
}

function meshWith(t: TestContext, journal: string) {
  const m = mesh(t);
  place(journal, m.paths.mailbox(KEEPER).folder, "journal");
  return m;
}

test("packets of format 1 read as they were written", () => {
  const [reader, read] = [new PacketReader(), []];
  reader.push(readFileSync(golden("frames.bin")), (packet) => read.push(packet));
  assert.deepEqual([read, reader.isAtBoundary], [FRAMES, true]);
});

test("drop files of format 1 read as they were written", async (t) => {
  const folder = scratch(t);
  for (const name of [MAIL_FILE, ACKS_FILE]) place(name, folder);
  const parcels = await new DropFolder(folder, disk).take(assert.fail);
  const [epoch, reason] = ["bhftwkfhn2w3", "the recipient's user dropped it"];
  const ack = { kind: "ack", from: "session-3e870acee456", to: KEEPER, epoch, seq: 3, id: "out-held" };
  const mail = { kind: "mail", from: KEEPER, to: AWAY, epoch, seq: 4, prev: 0, id: "out-waiting" };
  const letter = { name: "keeper", project: "/", text: PARKED, wake: false, hops: 1 };
  assert.deepEqual(
    parcels.map(({ frames }) => frames),
    [
      [{ ...ack, receipt: "held", final: "dropped", reason }],
      [{ ...mail, ...letter, sentAt: 1798208978841, expiresAt: 4951808978841 }],
    ],
  );
});

test("registry entries of format 1 keep every field", async (t) => {
  const folder = scratch(t);
  for (const kind of ["session", "desk", "client"]) {
    const written = JSON.parse(readFileSync(golden(`${kind}.entry`), "utf8"));
    place(`${kind}.entry`, folder, `${written.id}.json`);
    assert.deepEqual(await new Registry(folder, assert.fail).read(written.id), { ...written, kind });
  }
});

test("mail and acks that release 0.1.0 left in drop folders arrive", async (t) => {
  const m = meshWith(t, "plain.journal");
  place(MAIL_FILE, m.paths.mailbox(AWAY).drop);
  place(ACKS_FILE, m.paths.mailbox(KEEPER).drop);
  const away = await m.peer("away");
  await waitForTexts(away, 1);
  const keeper = await m.peer("keeper", { inboundPolicy: "hold" });
  assert.deepEqual(
    [await waitForFinal(keeper, "out-held"), await waitForFinal(keeper, "out-waiting")],
    ["dropped", "delivered"],
  );
  assert.deepEqual(away.got, [{ id: "out-waiting", from: { id: KEEPER, name: "keeper" }, text: PARKED }]);
  assert.deepEqual(m.warnings, []);
});

for (const [journal, expiresAt, fillers] of [
  ["plain.journal", 4951808978910, []],
  ["snapshot.journal", 4951808979384, ["filler-0", "filler-1"]],
] as const) {
  test(`${journal} of format 1 gives back its statuses, its used ids and its held, waiting and unsent mail`, async (t) => {
    const m = meshWith(t, journal);
    const keeper = await m.peer("keeper", { inboundPolicy: "hold" });
    const statuses = {
      ...Object.fromEntries(["out-delivered", ...fillers].map((id) => [id, ["accepted", "delivered"]])),
      "out-refused": ["refused", "refused"],
      "out-held": ["held", null],
      "out-waiting": ["pending", null],
    };
    for (const [id, [receipt, final]] of Object.entries(statuses)) {
      assert.deepEqual(await keeper.status(id), { receipt, final, seen: false }, id);
    }
    const reason = "the recipient's inbound policy is hold";
    assert.deepEqual(await keeper.held(), [{ id: "in-held", from: STRANGER, text: "may I?", reason, expiresAt }]);
    await keeper.accept("in-held");
    await waitForTexts(keeper, 3);
    assert.deepEqual(keeper.got, [
      { id: "in-waiting-1", from: FRIEND, text: "first\nin line", replyTo: "out-delivered" },
      { id: "in-waiting-2", from: FRIEND, text: "\ufeffsecond é😀\0" },
      { id: "in-held", from: STRANGER, text: "may I?" },
    ]);

    const [friend, away] = [await m.peer("friend"), await m.peer("away")];
    assert.equal((await keeper.send("friend", "again", { id: "out-delivered" })).status, "duplicate");
    await keeper.send(undefined, "an answer", { replyTo: "in-delivered" });
    await keeper.send("away", "next");
    assert.deepEqual(await waitForTexts(friend, 1), ["an answer"]);
    assert.deepEqual(await waitForTexts(away, 2), [PARKED, "next"]);
    assert.deepEqual(m.warnings, []);
  });
}
