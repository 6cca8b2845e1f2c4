import assert from "node:assert/strict";
import { connect } from "node:net";
import { test } from "node:test";
import { pack } from "../../src/transport/message-pack.js";
import { encodePackets, MAX_PACKET_BYTES, PacketReader } from "../../src/transport/packet.js";
import { mesh, waitForTexts } from "../support/peers.js";
import { until } from "../support/scratch.js";

function header(length, version = 1) {
  const bytes = Buffer.alloc(5, version);
  bytes.writeUInt32BE(length, 1);
  return bytes;
}

const framed = (body) => Buffer.concat([header(body.length), body]);

function mail(to, seq, more = {}) {
  const letter = { name: "raw", project: "", text: `m${seq}`, wake: true, hops: 1 };
  const times = { sentAt: Date.now(), expiresAt: Date.now() + 60_000 };
  return {
    kind: "mail",
    from: "session-raw",
    to,
    epoch: "e",
    seq,
    prev: seq - 1,
    id: `m${seq}`,
    ...letter,
    ...times,
    ...more,
  };
}

function dial(t, path) {
  const socket = connect(path)
    .on("error", () => {})
    .resume();
  t.after(() => socket.destroy());
  return socket;
}

test("the bytes of a packet stay what other releases expect", () => {
  const golden = "0100000015" + "82a46b696e64a46c656674a76d61696c626f78a178";
  assert.equal(encodePackets([{ kind: "left", mailbox: "x" }]).toString("hex"), golden);
});

test("packets read the same however the stream is cut", () => {
  const packets = [
    mail("session-b", 1, { text: `\ufeff${"😀".repeat(40)}` }),
    { kind: "left", mailbox: "x" },
    mail("session-b", 2),
  ];
  const bytes = encodePackets(packets);
  for (let size = 1; size <= bytes.length; size++) {
    const [reader, read] = [new PacketReader(), []];
    for (let at = 0; at < bytes.length; at += size)
      reader.push(bytes.subarray(at, at + size), (packet) => read.push(packet));
    assert.deepEqual([read, reader.isAtBoundary], [packets, true], `chunks of ${size}`);
  }
});

test("a garbled or oversized frame closes that connection and no other", async (t) => {
  const m = mesh(t);
  const [a, b] = [await m.peer("a"), await m.peer("b")];
  const { socket } = m.entry(b.id).host;
  const bystander = dial(t, socket);
  for (const [what, bytes] of Object.entries({
    "another protocol": Buffer.from("GET / HTTP/1.1\r\n\r\n"),
    "another version": header(1, 2),
    "an oversized length, before any of its body": header(MAX_PACKET_BYTES + 1),
    "an empty body": header(0),
    "a cut value": framed(pack(mail(b.id, 1)).subarray(0, 30)),
    "bytes after the value": framed(Buffer.concat([pack(mail(b.id, 1)), pack(1)])),
    "a list longer than its packet": framed(Buffer.from("ddffffffff", "hex")),
    "no map": framed(pack("mail")),
    "a wrong field": framed(pack(mail(b.id, 1, { text: 5 }))),
    "a path for an id": framed(pack(mail(b.id, 1, { from: "../x" }))),
  })) {
    const connection = dial(t, socket);
    connection.write(bytes);
    await until(() => connection.destroyed, `the close after ${what}`);
  }
  bystander.write(encodePackets([mail(b.id, 1)]));
  await waitForTexts(b, 1);
  assert.equal((await a.send("b", "m2")).status, "delivered");
  assert.deepEqual(b.texts(), ["m1", "m2"]);
});

test("unknown kinds and fields are ignored, a repeat changes nothing, and a gap waits", async (t) => {
  const m = mesh(t);
  const b = await m.peer("b");
  const frames = [
    { kind: "hologram" },
    mail(b.id, 1, { colour: "red" }),
    mail(b.id, 1),
    mail(b.id, 3),
    mail(b.id, 2),
    mail(b.id, 3),
    mail(b.id, 4),
  ];
  const connection = dial(t, m.entry(b.id).host.socket);
  for (const byte of encodePackets(frames)) await new Promise((done) => connection.write(Buffer.of(byte), done));
  assert.deepEqual(await waitForTexts(b, 4), ["m1", "m2", "m3", "m4"]);
});
