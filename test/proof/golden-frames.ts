/** What golden/v1/frames.bin says: every kind of packet, with and without its optional fields. */
const there = { from: "session-alice", to: "session-bob", epoch: "k3x9" };
const back = { from: "session-bob", to: "session-alice", epoch: "k3x9" };
const letter = { name: "Alice 1", project: "shop", sentAt: 1_700_000_000_000, expiresAt: 1_700_604_800_000 };

export const FRAMES = [
  { kind: "mail", ...there, seq: 1, prev: 0, id: "msg-1", ...letter, text: "hello", wake: true, hops: 1 },
  {
    kind: "mail",
    ...there,
    seq: 1_700_000_000_000_000,
    prev: 1,
    id: "job:2.b_c",
    ...letter,
    text: `\ufeffé\0\n${"😀".repeat(80)}`,
    replyTo: "msg-0",
    wake: false,
    hops: 0,
  },
  ...["pending", "accepted", "held", "refused", "full"].map((receipt) => ({
    kind: "ack",
    ...back,
    seq: 1,
    id: "msg-1",
    receipt,
  })),
  ...["delivered", "refused", "dropped", "expired", "unknown"].map((final) => ({
    kind: "ack",
    ...back,
    seq: 1,
    id: "msg-1",
    receipt: "accepted",
    final,
    seen: final === "delivered",
    reason: "a reason",
    obstacle: "an obstacle",
  })),
  { kind: "confirm", ...there, seq: 1, stage: 4 },
  { kind: "call", n: 1, method: "probe", args: { mailbox: "session-bob", more: [-1, 0.5, null, true] } },
  { kind: "reply", n: 1, value: { here: true } },
  { kind: "reply", n: 2, value: null, error: "no such mailbox" },
  { kind: "left", mailbox: "session-bob" },
];
