/** `node --import tsx test/proof/fuzz.ts TARGET [ROUNDS] [SEED]`: throws at the first fault, or prints a report as JSON. */
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { crc32 } from "node:zlib";
import fc from "fast-check";
import { encodeHeader, encodeRecord, readJournal } from "../../src/storage/journal-format.js";
import { BadPacketError, encodePackets, MAX_PACKET_BYTES, PacketReader } from "../../src/transport/packet.js";
import { FRAMES } from "./golden-frames.js";
import { seeded } from "./random.js";

const target = process.argv[2];
const [rounds = 20_000, seed = 1] = process.argv.slice(3).map(Number);
const random = seeded(seed);
const sampling = { seed, numRuns: Math.ceil(rounds / 50) };
const outcomes: Record<string, number> = {};

const golden = (name: string) => readFileSync(new URL(`golden/v1/${name}`, import.meta.url));
const hex = (text: string) => Buffer.from(text, "hex");
const pick = <T>(choices: readonly T[]) => choices[random(choices.length)];
const noise = (length: number) => Buffer.from(Array.from({ length }, () => random(256)));

function note(outcome: string) {
  outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
}

/** Huge lengths, and the MessagePack extensions that msgpackr gives a meaning. */
const TOKENS = "ffffffff 00000000 ddffffffff dfffffffff dbffffffff c6ffffffff c9ffffffff c1 dc7fff ff52"
  .split(" ")
  .concat(
    ["00", "42", "50", "62", "65", "69", "70", "72", "73", "74", "78", "ff"].flatMap((type) => [
      `d4${type}40`,
      `d6${type}00000001`,
    ]),
  )
  .map(hex);

function mutate(original: Buffer): Buffer {
  let bytes = original;
  for (let edits = 1 + random(3); edits > 0; edits--) {
    const at = random(bytes.length + 1);
    const span = 1 + random(pick([2, 16, 400]));
    const token = pick(TOKENS);
    const [put, removed] = pick<() => [Buffer, number]>([
      () => [Buffer.of((bytes[at] ?? 0) ^ (1 << random(8))), 1],
      () => [noise(span), pick([0, span])],
      () => [token, pick([0, 1, token.length])],
      () => [Buffer.alloc(span), span],
      () => [Buffer.alloc(0), pick([span, bytes.length])],
      () => [original.subarray(random(original.length)).subarray(0, span), 0],
    ])();
    bytes = Buffer.concat([bytes.subarray(0, at), put, bytes.subarray(at + removed)]);
  }
  return bytes;
}

function explained(input: Buffer, check: () => void) {
  try {
    check();
  } catch (cause) {
    throw new Error(`seed ${seed} fails on ${input.subarray(0, 5000).toString("base64")}`, { cause });
  }
}

function framed(body: Buffer): Buffer {
  const header = Buffer.alloc(5, 1);
  header.writeUInt32BE(body.length, 1);
  return Buffer.concat([header, body]);
}

/** Any error but `BadPacketError` is a fault. */
function decode(bytes: Buffer, chunk = bytes.length) {
  const [reader, packets] = [new PacketReader(), []];
  try {
    for (let at = 0; at < bytes.length; at += chunk)
      reader.push(bytes.subarray(at, at + chunk), (p) => packets.push(p));
  } catch (error) {
    if (!(error instanceof BadPacketError)) throw error;
    return { packets, end: "refused" };
  }
  return { packets, end: reader.isAtBoundary ? "whole" : "cut" };
}

function packets() {
  const text = fc
    .tuple(fc.constantFrom("", "\ufeff"), fc.string({ unit: "binary", size: "medium" }))
    .map((p) => p.join(""));
  const mail = fc
    .record({ text, project: text, seq: fc.maxSafeNat(), prev: fc.maxSafeNat(), sentAt: fc.maxSafeInteger() })
    .map((fields) => ({ ...FRAMES[0], ...fields }));
  const stream = fc.array(fc.oneof(mail, fc.constantFrom(...FRAMES)), { minLength: 1 });
  const roundTrip = fc.property(stream, fc.integer({ min: 1, max: 500 }), fc.nat(), (sent, chunk, place) => {
    const bytes = encodePackets(sent);
    assert.deepEqual(decode(bytes, chunk), { packets: sent, end: "whole" });
    const cut = place % bytes.length;
    const whole = sent.filter((_, n) => encodePackets(sent.slice(0, n + 1)).length <= cut);
    const end = encodePackets(whole).length === cut ? "whole" : "cut";
    assert.deepEqual(decode(bytes.subarray(0, cut), chunk), { packets: whole, end });
  });
  fc.assert(roundTrip, sampling);

  const singles = FRAMES.map((frame) => encodePackets([frame]));
  for (let round = 0; round < rounds; round++) {
    const n = random(FRAMES.length);
    // A true length takes the damage past the header's checks, to the MessagePack reader.
    const bad = random(4) === 0 ? mutate(singles[n]) : framed(mutate(singles[n].subarray(5)));
    explained(bad, () => {
      const bytes = Buffer.concat([singles[n], bad]);
      const [atOnce, inChunks] = [decode(bytes), decode(bytes, 1 + random(64))];
      assert.deepEqual(atOnce.packets[0], FRAMES[n], "the packet before the damage");
      assert.deepEqual([inChunks.end, inChunks.packets.length], [atOnce.end, atOnce.packets.length]);
      // All connections share one decoder.
      assert.deepEqual(decode(singles[n]), { packets: [FRAMES[n]], end: "whole" }, "the next connection");
      note(atOnce.end);
    });
  }
}

/** Packets of the largest size, built to cost far more memory than their bytes. */
function largePackets() {
  const filled = (start: Buffer, rest: string) =>
    Buffer.concat([start, Buffer.alloc(MAX_PACKET_BYTES - start.length, hex(rest))]);
  const listOf = (length: number) => hex(`dd${length.toString(16).padStart(8, "0")}`);
  const bodies = {
    "deep lists": () => filled(hex(""), "91"),
    "deep maps": () => filled(hex(""), "81a161"),
    "a list that claims 4 billion items": () => filled(listOf(0xffffffff), "00"),
    "lists in lists that each claim the whole packet": () => filled(Buffer.alloc(5 * 1000, listOf(4_000_000)), "00"),
    "4 million empty maps": () => filled(listOf(MAX_PACKET_BYTES - 5), "80"),
    "2 million empty buffers": () => filled(listOf((MAX_PACKET_BYTES - 6) / 2), "c400"),
  };
  for (const [what, body] of Object.entries(bodies)) {
    console.error(what);
    const { packets, end } = decode(framed(body()), 65_536);
    assert.deepEqual([packets, end], [[], "refused"], what);
    note(end);
  }
}

function journals() {
  const salt = fc.uint8Array({ minLength: 8, maxLength: 8 }).map((bytes) => Buffer.from(bytes));
  const bodies = fc.array(
    fc.uint8Array({ size: "medium" }).map((bytes) => Buffer.from(bytes)),
    { minLength: 1 },
  );
  const written = fc.tuple(salt, bodies).map(([salt, bodies]) => {
    const parts = [encodeHeader(salt), ...bodies.map((body, serial) => encodeRecord(salt, serial, body))];
    const ends = parts.map((_, n) => Buffer.concat(parts.slice(0, n + 1)).length);
    return { bodies, ends, file: Buffer.concat(parts) };
  });
  const cutShort = fc.property(written, fc.nat(), ({ bodies, ends, file }, place) => {
    for (const cut of [file.length, ends[0] + (place % (file.length - ends[0]))]) {
      const reading = readJournal(file.subarray(0, cut));
      assert.ok(reading.kind === "sound");
      const expected = [bodies.filter((_, n) => ends[n + 1] <= cut), ends.includes(cut) ? "none" : "torn"];
      assert.deepEqual([reading.records, reading.tail], expected);
    }
  });
  const overwritten = fc.property(written, fc.nat(), fc.nat(200), ({ bodies, ends, file }, place, span) => {
    const from = place % file.length;
    const to = Math.min(from + span, file.length);
    const reading = readJournal(Buffer.from(file).fill(0x55, from, to));
    const records = "records" in reading ? reading.records : [];
    for (const [n, body] of bodies.entries()) {
      if (ends[n + 1] > from && ends[n] < to) continue;
      assert.ok(
        records.some((record) => record.equals(body)),
        `untouched record ${n} is lost`,
      );
    }
  });
  fc.assert(cutShort, sampling);
  fc.assert(overwritten, sampling);

  const originals = [golden("plain.journal"), golden("snapshot.journal")].map((file) => {
    const reading = readJournal(file);
    assert.ok(reading.kind === "sound");
    return { file, records: reading.records };
  });
  for (let round = 0; round < rounds; round++) {
    const { file, records } = pick(originals);
    const bad = mutate(file);
    // Chance never passes a CRC, so now and then the first record's head gets a false length with a true CRC.
    if (random(8) === 0 && bad.length >= 50) {
      bad.writeUInt32BE(pick([1 + random(8000), 0x7fffffff, 0xffffffff]), 38);
      bad.writeUInt32BE(crc32(bad.subarray(24, 46)), 46);
    }
    explained(bad, () => {
      const reading = readJournal(bad);
      note(reading.kind);
      assert.ok(reading.kind !== "newer", "damage passes for a later format");
      if (reading.kind === "empty") return assert.ok(bad.length <= 24);
      let next = 0;
      for (const record of reading.records) {
        next = 1 + records.findIndex((one, n) => n >= next && one.equals(record));
        assert.ok(next > 0, "a record is invented, doubled or out of order");
      }
      if (reading.kind === "sound") assert.equal(next, reading.records.length, "a gap is not reported");
    });
  }
}

const TARGETS = { packets, "large-packets": largePackets, journals };
assert.ok(Object.hasOwn(TARGETS, target), `Name a target: ${Object.keys(TARGETS).join(", ")}.`);
const before = process.resourceUsage().maxRSS;
TARGETS[target]();
console.log(JSON.stringify({ outcomes, grownMiB: Math.round((process.resourceUsage().maxRSS - before) / 1024) }));
