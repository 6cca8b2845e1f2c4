import assert from "node:assert/strict";
import { test } from "node:test";
import { apply, snapshot } from "../../src/mailbox/apply.js";
import { type Ack, type Letter, letter } from "../../src/mailbox/frame.js";
import { receive } from "../../src/mailbox/inbox.js";
import { acknowledge, send, unanswered } from "../../src/mailbox/outbox.js";
import { emptyState, type MailboxEvent } from "../../src/mailbox/state.js";
import { readOptions } from "../../src/mesh/options.js";
import { decodeFrames, encodePackets } from "../../src/transport/packet.js";

const settings = { ...readOptions({}, {}).options, project: "here" };

function replayed(id: string, events: MailboxEvent[]) {
  const state = emptyState(id);
  for (const event of JSON.parse(JSON.stringify([["head", { epoch: "e" }], ...events]))) apply(state, event);
  return state;
}

const attached = { id: "a".repeat(24), files: [{ name: "a.log", bytes: 1 }], noteLength: 0 };

test("every field of the letter's schema survives both journals, a snapshot, a resend and the wire", () => {
  const fields = Object.entries(letter.shape).map(([field, shape]) => {
    const value = [field, true, 3, attached].find((candidate) => shape.safeParse(candidate).success);
    assert.ok(value, `add a sample that fits "${field}"`);
    return [field, value];
  });
  const written = Object.fromEntries(fields) as Letter;
  const draft = { id: "m", to: "session-b", toName: "b", letter: written };
  const sent = send(replayed("session-a", []), draft, settings, 0);
  const [[, again]] = unanswered(replayed("session-a", sent.events), "session-b");

  const frames = decodeFrames(encodePackets([...sent.frames, again]));
  assert.equal(frames.length, 2);
  for (const frame of frames) {
    assert.ok(frame.kind === "mail");
    const recipient = replayed(
      "session-b",
      receive(emptyState("session-b"), frame, settings, 0, { folder: "/f" }).events,
    );
    const [message] = replayed("session-b", snapshot(recipient)).inbox.values();
    assert.deepEqual(letter.parse(message), written);
  }
});

test("a sender gets one notice if another machine delivers its mail without the files, and none otherwise", () => {
  const listNotices = (to: string, hasFiles?: true) => {
    const written = { name: "a", project: "here", text: "log", wake: true, hops: 1, attached };
    const sent = send(replayed("session-a", []), { id: "m", to, toName: "b", letter: written }, settings, 0);
    const state = replayed("session-a", sent.events);
    const ack: Ack = {
      kind: "ack",
      from: to,
      to: state.id,
      epoch: "e",
      seq: 1,
      id: "m",
      receipt: "accepted",
      hasFiles,
    };
    const acks: Ack[] = [ack, { ...ack, final: "delivered" }, { ...ack, final: "delivered", seen: true }];
    return acks.flatMap((one) => {
      const { events } = acknowledge(state, one, false, { ...settings, notices: true }, 0);
      for (const event of events) apply(state, event);
      return events.flatMap((event) => (event[0] === "received" ? event[1].text : []));
    });
  };
  assert.match(
    listNotices("session-b@far").join("\n"),
    /^Your message m to "b" was delivered, but its files did not.*$/,
  );
  assert.deepEqual([listNotices("session-b@far", true), listNotices("session-b")], [[], []]);
});
