import assert from "node:assert/strict";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import type { SendResult } from "../../src/client.js";
import { MailboxStore } from "../../src/delivery/store.js";
import { apply } from "../../src/mailbox/apply.js";
import { emptyState, type MailboxState } from "../../src/mailbox/state.js";
import { disk } from "../../src/storage/disk.js";
import { readJournal } from "../../src/storage/journal-format.js";
import { Paths } from "../../src/storage/paths.js";
import { systemClock } from "../../src/util/async.js";
import { nonce } from "../../src/util/ids.js";
import { mesh, numbered, UNTHROTTLED, waitForFinal, waitForTexts } from "../support/peers.js";
import { scratch, until } from "../support/scratch.js";
import { startChild } from "./child.js";

/** The kernel lets no file of such a process grow past 32 KiB, and cuts short the write that tries. */
const FILE_BLOCKS = 64;
const LARGE = "x".repeat(40_000);

function setUp(t: TestContext) {
  const options = { ...UNTHROTTLED, maxMessageBytes: 50_000 };
  const m = mesh(t, options);
  async function child(name: string, fileBlocks?: number) {
    const started = startChild({ name, storageDir: m.paths.root, log: join(m.root, "log"), ...options }, fileBlocks);
    t.after(started.kill);
    await started.loaded;
    await started.call("id");
    return started;
  }
  return { m, child };
}

test("a sender whose write the kernel cuts short reports an error, sends nothing of it, and goes on", async (t) => {
  const { m, child } = setUp(t);
  const [a, b] = [await child("a", FILE_BLOCKS), await m.peer("b")];
  await a.call("send", "b", "m0");
  const { status, detail } = await a.call<SendResult>("send", "b", LARGE, { id: "large" });
  assert.equal(status, "error");
  assert.match(detail, /EFBIG.*Make room/);
  await a.call("send", "b", "m1");
  await a.kill();
  await (await m.peer("a")).send("b", "m2", { id: "large" });
  assert.deepEqual(await waitForTexts(b, 3), numbered(3));
  assert.deepEqual(m.warnings, []);
});

test("a recipient whose write the kernel cuts short gives no receipt, and its next run has the mail in order", async (t) => {
  const { m, child } = setUp(t);
  const [a, b] = [await m.peer("a"), await child("b", FILE_BLOCKS)];
  assert.equal(await waitForFinal(a, (await a.send("b", "m0")).id), "delivered");
  const sent = await Promise.all([a.send("b", LARGE), a.send("b", "m2")]);
  await until(() => /EFBIG/.test(b.errors()), "the recipient's warning");
  for (const { id } of sent) assert.deepEqual(await a.status(id), { receipt: "pending", final: null, seen: false });
  assert.equal(b.got().length, 1);
  await b.kill();
  const back = await m.peer("b");
  assert.equal(await waitForFinal(a, sent[1].id), "delivered");
  assert.deepEqual(back.texts(), [LARGE, "m2"]);
});

test("a sender stopped in mid-stream holds up nobody, and goes on with nothing lost or doubled", async (t) => {
  const { m, child } = setUp(t);
  const a = await child("a");
  const b = await m.peer("b", { onMessage: ({ text }) => texts.push(text) === 1 && a.signal("SIGSTOP") });
  const texts: string[] = [];
  const sends = numbered(300).map((id) => a.call("send", "b", id, { id }));
  await until(() => texts.length > 0, "the stop");
  const c = await m.peer("c");
  assert.equal(await waitForFinal(c, (await c.send(b.id, "other")).id), "delivered");
  a.signal("SIGCONT");
  await Promise.all(sends);
  await until(() => texts.includes("m299"), "the last message");
  assert.deepEqual(
    texts.filter((text) => text !== "other"),
    numbered(300),
  );
});

test("a mailbox's journal cut at any byte opens as of its last whole record, and gives out no seq twice", async (t) => {
  const file = readFileSync(new URL("golden/v1/plain.journal", import.meta.url));
  const reading = readJournal(file);
  assert.ok(reading.kind === "sound");
  // Opening may mark waiting mail as begun, which is no part of what was written.
  const mailOf = ({ outbox, inbox }: MailboxState) =>
    JSON.stringify([[...outbox.values()], [...inbox.values()].map(({ reader: _, ...message }) => message)]);
  const whole = emptyState("session-cut");
  const stages = [{ end: 0, mail: mailOf(whole) }];
  for (const record of reading.records) {
    for (const event of JSON.parse(String(record))) apply(whole, event);
    stages.push({ end: record.byteOffset - file.byteOffset + record.length + 1, mail: mailOf(whole) });
  }

  const paths = new Paths(scratch(t));
  const network = { dial: async () => "offline" as const };
  const ports = { paths, disk, clock: systemClock, network, nonce, report: assert.fail };
  let next = 0;
  const cutOn = async (id: string) => {
    mkdirSync(paths.mailbox(id).folder, { recursive: true });
    while (next <= file.length) {
      const cut = next++;
      const stage = stages.findLast(({ end }) => end <= cut);
      writeFileSync(paths.mailbox(id).journal, file.subarray(0, cut));
      const store = await MailboxStore.open(id, ports);
      await store.close();
      assert.equal(mailOf(store.state), stage.mail, `cut at ${cut}`);
      const { epoch, seq } = store.state.head;
      // A cut between two records cannot be told from a journal that ended there.
      assert.ok(cut === stage.end || epoch !== whole.head.epoch || seq >= whole.head.seq, `seq after a cut at ${cut}`);
      const after = readJournal(readFileSync(paths.mailbox(id).journal));
      assert.ok(after.kind === "sound" && after.tail === "none", `the repair of a cut at ${cut}`);
    }
  };
  await Promise.all(numbered(16, "session-").map(cutOn));
});
