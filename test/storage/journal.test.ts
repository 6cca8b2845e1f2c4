import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { type TestContext, test } from "node:test";
import { type Disk, disk } from "../../src/storage/disk.js";
import { Journal, NewerJournalError } from "../../src/storage/journal.js";
import { encodeHeader, encodeRecord, readJournal } from "../../src/storage/journal-format.js";
import { scratch } from "../support/scratch.js";

const SALT = Buffer.from("saltsalt");
const TEXTS = ["one", "two\0", "three\0"];
const header = encodeHeader(SALT);
const parts = TEXTS.map((text, i) => encodeRecord(SALT, i, Buffer.from(text)));
const whole = Buffer.concat([header, ...parts]);
const lastStart = whole.length - parts[2].length;

function fileOf(t: TestContext, bytes: Buffer) {
  const path = join(scratch(t), "journal");
  writeFileSync(path, bytes);
  return path;
}

async function reopen(path: string, append?: string) {
  const { journal, records, loss } = await Journal.open(path, disk);
  if (append) await journal.append(Buffer.from(append));
  assert.equal(journal.size, readFileSync(path).length);
  await journal.close();
  return { texts: records.map(String), loss };
}

function salvaged(bytes: Buffer) {
  const reading = readJournal(bytes);
  assert.ok(reading.kind === "damaged", reading.kind);
  return reading.records.map(String);
}

/** The real disk, but each step named in `failing` fails. A failing append gets all its bytes in first. */
function faulty(failing: Set<string>): Disk {
  const check = async (step: string) => assert.ok(!failing.has(step), `${step} failed`);
  return {
    ...disk,
    write: (...args) => disk.write(...args).then(() => check("write")),
    rename: (...args) => check("rename").then(() => disk.rename(...args)),
    syncFolder: (path) => check("syncFolder").then(() => disk.syncFolder(path)),
    async openAppend(path) {
      await check("open");
      const file = await disk.openAppend(path);
      return {
        append: (bytes) => file.append(bytes).then(() => check("append")),
        reserve: (length) => check("reserve").then(() => file.reserve(length)),
        truncate: (size) => check("truncate").then(() => file.truncate(size)),
        close: file.close,
      };
    },
  };
}

test("a missing, empty or half-begun file is a new journal", async (t) => {
  const begun = [Buffer.alloc(0), header.subarray(0, 13), Buffer.alloc(header.length)];
  for (const path of [join(scratch(t), "journal"), ...begun.map((bytes) => fileOf(t, bytes))]) {
    assert.deepEqual(await reopen(path, "one"), { texts: [], loss: undefined });
    assert.deepEqual(await reopen(path), { texts: ["one"], loss: undefined });
  }
});

test("a journal of format 1 stays readable", async (t) => {
  const golden = "UE1KT1VSTkwAAAABc2FsdHNhbHRvsLYz/1JzYWx0c2FsdAAAAAAAAAADemyG8c+wfedvbmUK";
  assert.deepEqual(await reopen(fileOf(t, Buffer.from(golden, "base64"))), { texts: ["one"], loss: undefined });
});

test("a tail torn at any byte, zero-filled or not, is cut and appends go on", async (t) => {
  for (let cut = lastStart + 1; cut < whole.length - 2; cut++) {
    for (const bytes of [whole.subarray(0, cut), Buffer.from(whole).fill(0, cut)]) {
      const path = fileOf(t, bytes);
      assert.deepEqual(await reopen(path, "next"), { texts: TEXTS.slice(0, 2), loss: { kind: "torn" } });
      assert.deepEqual(await reopen(path), { texts: [...TEXTS.slice(0, 2), "next"], loss: undefined });
    }
  }
});

/** Appends enough for the journal to reserve room. */
async function keepBusy(path: string, on: Disk) {
  const { journal } = await Journal.open(path, on);
  const texts = Array.from({ length: 60 }, (_, n) => String(n).padEnd(400));
  const lengths = new Set<number>();
  for (const text of texts) {
    await journal.append(Buffer.from(text));
    lengths.add(statSync(path).size);
  }
  return { journal, texts, lengths };
}

test("a busy journal writes into reserved room, which is no loss after a kill and is gone after a close", async (t) => {
  const path = fileOf(t, header);
  const { journal, texts, lengths } = await keepBusy(path, disk);
  assert.equal(lengths.size, 22, "the file grows with each of the first 20 records, and then twice");
  const killed = readFileSync(path);
  assert.ok(killed.length > journal.size);
  assert.deepEqual(await reopen(fileOf(t, killed), "next"), { texts, loss: undefined });
  const torn = fileOf(t, killed.fill(0, journal.size - 100));
  assert.deepEqual(await reopen(torn, "next"), { texts: texts.slice(0, -1), loss: { kind: "torn" } });
  await journal.close();
  assert.equal(statSync(path).size, journal.size);
});

test("appends go on when no room can be reserved", async (t) => {
  const path = fileOf(t, header);
  const { journal, texts } = await keepBusy(path, faulty(new Set(["reserve"])));
  await journal.close();
  assert.deepEqual(await reopen(path), { texts, loss: undefined });
});

test("a wrong byte anywhere is reported and costs only the record it is in", () => {
  const places = [header, ...parts].flatMap((part, i) => [...part].map((_, at) => [i - 1, at === part.length - 1]));
  for (const [at, [index, last]] of places.entries()) {
    // A record's closing byte carries no data.
    if (index !== -1 && last) continue;
    const bytes = Buffer.from(whole);
    bytes[at] ^= 0x40;
    const others = TEXTS.filter((_, i) => i !== index);
    assert.deepEqual(salvaged(bytes), others, `byte ${at}`);
  }
});

test("a damaged journal is kept aside and rewritten, also when the damage is in its last record", async (t) => {
  for (const lost of TEXTS) {
    const bytes = Buffer.from(whole);
    bytes[bytes.indexOf(lost)] ^= 1;
    const path = fileOf(t, bytes);
    const { texts, loss } = await reopen(path, "next");
    assert.ok(loss.kind === "damaged" && loss.keptAt.startsWith(`${path}.damaged-`));
    assert.deepEqual(readFileSync(loss.keptAt), bytes);
    const others = TEXTS.filter((text) => text !== lost);
    assert.deepEqual(texts, others);
    assert.deepEqual(await reopen(path), { texts: [...others, "next"], loss: undefined });
  }
});

test("records are salvaged after a wiped start, and after bytes that went missing", () => {
  assert.deepEqual(salvaged(Buffer.from(whole).fill(0, 0, 40)), TEXTS.slice(1));
  assert.deepEqual(salvaged(Buffer.concat([header, parts[0].subarray(0, -3), parts[1], parts[2]])), TEXTS.slice(1));
  assert.deepEqual(salvaged(Buffer.concat([header, parts[0], parts[2]])), [TEXTS[0], TEXTS[2]]);
});

test("a record quoted inside a damaged one is not taken for a record", () => {
  const forged = encodeRecord(Buffer.from("guessed!"), 1, Buffer.from("forged"));
  const quoting = encodeRecord(SALT, 1, Buffer.concat([forged, parts[0]])).fill(0, 0, 20);
  for (const start of [header, Buffer.alloc(header.length)]) {
    assert.deepEqual(salvaged(Buffer.concat([start, parts[0], quoting, parts[2]])), [TEXTS[0], TEXTS[2]]);
  }
});

test("200,000 heads that each claim megabytes do not stall the salvage", () => {
  const head = encodeRecord(SALT, 0, Buffer.alloc(4_000_000)).subarray(0, 26);
  assert.deepEqual(salvaged(Buffer.concat([header, Buffer.alloc(26 * 200_000, head)])), []);
});

test("a newer journal is refused and left as it is", async (t) => {
  const bytes = Buffer.concat([encodeHeader(SALT, 2), Buffer.from("unknown")]);
  const path = fileOf(t, bytes);
  await assert.rejects(Journal.open(path, disk), NewerJournalError);
  assert.deepEqual(readFileSync(path), bytes);
  assert.deepEqual(readdirSync(dirname(path)), ["journal"]);
});

test("an append past the file size limit is refused, and a smaller one works after it", async (t) => {
  const path = fileOf(t, whole);
  const script = `
    import { disk } from "${new URL("../../src/storage/disk.ts", import.meta.url)}";
    import { Journal } from "${new URL("../../src/storage/journal.ts", import.meta.url)}";
    const { journal } = await Journal.open(process.argv[1], disk);
    await journal.append(Buffer.alloc(4_000_000, 1)).catch((error) => console.log(error.code));
    await journal.append(Buffer.from("small"));`;
  const node = [process.execPath, "--import", "tsx", "--input-type=module", "-e", script, path];
  assert.equal(String(execFileSync("sh", ["-c", 'ulimit -f 2000; exec "$@"', "sh", ...node])), "EFBIG\n");
  assert.deepEqual(await reopen(path), { texts: [...TEXTS, "small"], loss: undefined });
});

test("a refused record never comes back, even when the first cut fails", async (t) => {
  for (const after of [[], ["next"]]) {
    const path = fileOf(t, whole);
    const failing = new Set<string>();
    const { journal } = await Journal.open(path, faulty(failing));
    failing.add("append").add("truncate");
    await assert.rejects(journal.append(Buffer.from("refused")), /append failed/);
    failing.delete("append");
    await assert.rejects(journal.append(Buffer.from("refused")), /truncate failed/);
    failing.clear();
    for (const text of after) await journal.append(Buffer.from(text));
    await journal.close();
    assert.deepEqual(await reopen(path), { texts: [...TEXTS, ...after], loss: undefined });
  }
});

test("whichever step of a compaction fails, the journal is all old or all new and takes appends", async (t) => {
  const outcomes = { write: TEXTS, rename: TEXTS, open: ["all"], syncFolder: ["all"], none: ["all"] };
  for (const [step, expected] of Object.entries(outcomes)) {
    const path = fileOf(t, whole);
    const failing = new Set<string>();
    const { journal } = await Journal.open(path, faulty(failing));
    failing.add(step);
    const compaction = journal.replace([Buffer.from("all")]);
    await (step === "none" ? compaction : assert.rejects(compaction, /failed/));
    if (step === "syncFolder") await assert.rejects(journal.append(Buffer.from("not durable")));
    failing.clear();
    await journal.append(Buffer.from("next"));
    await journal.close();
    assert.deepEqual(readdirSync(dirname(path)), ["journal"]);
    assert.deepEqual(await reopen(path), { texts: [...expected, "next"], loss: undefined });
  }
});
