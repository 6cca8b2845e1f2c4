/** When mail is stored and when it wakes a session, in simulated time. */
import assert from "node:assert/strict";
import { test } from "node:test";
import type { Mailbox } from "../../src/delivery/mailbox.js";
import type { Incoming } from "../../src/mailbox/state.js";
import { Turn } from "../../src/sessions/turn.js";
import { SimClock } from "../sim/clock.js";

const STORE_MS = 10;
const ME = "session-me";

interface Traffic {
  messages: number;
  gapMs: number;
  answerMs: number;
  from?: string;
}

/** Sends each message `gapMs` after the one before is stored, to a host that repeats its request while there is news. */
async function play({ messages, gapMs, answerMs, from = "session-other" }: Traffic) {
  const mail = { from } as Incoming;
  const clock = new SimClock();
  const notes: { sentAt: number; storedAt: number; requestedAt?: number }[] = [];
  const wakes: number[] = [];
  let [requests, answered] = [0, 0];
  let onChange = (): void => {};
  const runTurn = async (): Promise<void> => {
    wakes.push(clock.elapsed);
    await clock.pause(5);
    turn.started();
    while (answered < notes.length) {
      const held = notes.length;
      for (const note of notes) note.requestedAt ??= clock.elapsed;
      requests += 1;
      await clock.pause(answerMs);
      answered = held;
    }
    turn.ended();
  };
  const turn = new Turn({
    clock: { now: () => clock.now(), after: (ms, run) => clock.after(ms, run), soon: (run) => clock.after(0, run) },
    unread: () => notes.map((_, n) => `${n}`).slice(answered),
    cancelWake: () => {},
    wake: () => void runTurn(),
    onChange: () => onChange(),
    onEnd: () => {},
  });
  const send = async (): Promise<void> => {
    while (notes.length < messages) {
      await clock.pause(gapMs);
      const sentAt = clock.elapsed;
      while (turn.defers(mail, ME)) await new Promise<void>((resolve) => (onChange = resolve));
      await turn.store(mail, () => clock.pause(STORE_MS).then(() => "stored"), []);
      notes.push({ sentAt, storedAt: clock.elapsed });
      turn.wakeIfDue();
    }
  };
  await Promise.all([send(), clock.run(() => false)]);
  assert.equal(answered, messages, "every message is read");
  const longest = (delay: (note: (typeof notes)[number]) => number) => Math.max(...notes.map(delay));
  return {
    notes,
    wakes,
    requests,
    toStore: longest(({ sentAt, storedAt }) => storedAt - sentAt),
    toRequest: longest(({ sentAt, requestedAt }) => requestedAt - sentAt),
  };
}

test("a lone message is stored and wakes its session with no wait", async () => {
  const { notes, wakes, toStore } = await play({ messages: 3, gapMs: 150, answerMs: 20 });
  assert.equal(toStore, STORE_MS);
  assert.deepEqual(
    wakes,
    notes.map(({ storedAt }) => storedAt),
  );
});

for (const answerMs of [1, 20, 200, 5000])
  test(`30 messages in a row cost 2 requests of a model that answers in ${answerMs} ms`, async () => {
    const { requests, toStore } = await play({ messages: 30, gapMs: 3, answerMs });
    assert.equal(requests, 2);
    assert.ok(toStore <= 500 + STORE_MS, `a message waited ${toStore} ms to be stored`);
  });

test("reports on a session's own jobs are never held back", async () => {
  const { toStore } = await play({ messages: 3, gapMs: 3, answerMs: 200, from: ME });
  assert.equal(toStore, STORE_MS);
});

test("a steady stream is read every few seconds", async () => {
  const { requests, toRequest } = await play({ messages: 500, gapMs: 50, answerMs: 20 });
  assert.ok(toRequest < 3100, `a message waited ${toRequest} ms for a request`);
  assert.ok(requests <= 12, `${requests} requests in 30 s`);
});

test("mail that waits for the end of an undo is not tried again and again", async () => {
  const mail = { from: "session-other" } as Incoming;
  const mailbox = { waiting: () => [mail] } as unknown as Mailbox;
  const clock = new SimClock();
  let tries = 0;
  const store = () => {
    tries += 1;
    return turn.store(mail, async () => "in undo", [mailbox]);
  };
  const turn = new Turn({
    clock: { now: () => clock.now(), after: (ms, run) => clock.after(ms, run), soon: (run) => clock.after(0, run) },
    unread: () => [],
    cancelWake: () => {},
    wake: () => {},
    onChange: () => void store(),
    onEnd: () => {},
  });
  await store();
  await clock.run(() => clock.elapsed > 10_000);
  assert.equal(tries, 1);
});
