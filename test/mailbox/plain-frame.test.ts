import assert from "node:assert/strict";
import { test } from "node:test";
import { frameShapes } from "../../src/mailbox/frame.js";
import { isPlainFrame } from "../../src/mailbox/plain-frame.js";

const about = { from: "session-a", to: "session-b", epoch: "e1", seq: 2 };
const letter = { name: "ann", project: "/p", text: "hello", wake: true, hops: 1 };
const FRAMES = [
  { kind: "mail", ...about, prev: 1, id: "m", ...letter, sentAt: 1, expiresAt: 2 },
  { kind: "ack", ...about, id: "m", receipt: "accepted", final: "delivered" },
  { kind: "confirm", ...about, stage: 4 },
];
const VALUES = [
  ...[null, true, [], ["m"], {}, 0, -1, 1.5, 2 ** 53, 1n, Number.NaN, Number.POSITIVE_INFINITY],
  ...["", "m", "M", "a b", "a@b", "../a", "m\n", "m".repeat(33), "m".repeat(129), "session-c", "session-c@d"],
  ...["mail", "ack", "confirm", "held", "expired"],
];

for (const [at, frame] of FRAMES.entries()) {
  test(`the quick check passes an ordinary ${frame.kind}, and no change of it that its schema would refuse or strip`, () => {
    const schema = frameShapes[at];
    assert.ok(isPlainFrame(frame));
    for (const field of [...frameShapes.flatMap(({ shape }) => Object.keys(shape)), "later", "constructor"]) {
      const without = Object.fromEntries(Object.entries(frame).filter(([name]) => name !== field));
      for (const changed of [without, ...VALUES.map((value) => ({ ...frame, [field]: value }))]) {
        if (isPlainFrame(changed)) assert.deepEqual(schema.safeParse(changed).data, changed);
      }
    }
  });
}

test("the quick check passes nothing but a map", () => {
  assert.deepEqual([undefined, ...VALUES].filter(isPlainFrame), []);
});
