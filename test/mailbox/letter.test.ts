import assert from "node:assert/strict";
import { test } from "node:test";
import { type Letter, letter } from "../../src/mailbox/frame.js";
import { receive } from "../../src/mailbox/inbox.js";
import { send, unanswered } from "../../src/mailbox/outbox.js";
import { apply, emptyState, type MailboxEvent, snapshot } from "../../src/mailbox/state.js";
import { readOptions } from "../../src/mesh/options.js";
import { decodeFrames, encodePackets } from "../../src/transport/link.js";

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
