import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import stringWidth from "string-width";
import {
  buildRows,
  findNextAgeChange,
  formatActivity,
  formatAge,
  formatCost,
  formatTokens,
  row,
} from "../../../src/api/rows.js";
import { truncateLine, wrap } from "../../../src/features/monitor/cells.js";
import { drawOverview } from "../../../src/features/monitor/pages.js";
import { mailboxId } from "../../../src/mailbox/id.js";
import { buildRoster } from "../../../src/registry/roster.js";

function scanned(name: string, { parent = undefined, live = true, ...fields } = {}) {
  const session = { id: name, title: "", parent, worker: parent && true };
  const place = { directory: "/p", project: "/p", startedAt: 1, updatedAt: 1 };
  const entry = { id: mailboxId("session", name), kind: "session", name, state: "idle", queued: 0, held: 0, session };
  return { entry: { ...entry, ...place, ...fields }, live } as never;
}
const toRows = (...entries: never[]) => buildRows(buildRoster(entries));
const prompt = (since: number, cause = "bash rm") => ({ kind: "permission", cause, since });

test("a worker's failure needs the user only while its host runs, where it can be dismissed", () => {
  const status = { worker: { state: "failed", since: 1, cause: "401", need: "failed" } };
  const findState = (live: boolean) => toRows(scanned("w", { parent: "lead", live, status }))[0]?.state;
  assert.deepEqual([findState(true), findState(false)], ["needs user", "failed"]);
});

test("the longest need is on top, then a provider's refusal, and a worker's prompt is not its parent's", () => {
  const rows = toRows(
    scanned("lead", { state: "needs user", status: { doing: "ok" } }),
    scanned("asks", { parent: "lead", state: "needs user", status: { prompt: prompt(30) } }),
    scanned("limited", {
      state: "busy",
      status: { retry: { cause: "429", since: 1, nextAt: new Date(2026, 0, 1, 9, 5).getTime() } },
    }),
    scanned("holds", { held: 2, heldSince: 20 }),
    scanned("old", { state: "needs user", updatedAt: 40 }),
    scanned("killed", {
      parent: "lead",
      live: false,
      state: "busy",
      host: {},
      status: { prompt: prompt(1), worker: { state: "needs user", since: 1, need: "stalled" } },
    }),
  );
  assert.deepEqual(
    rows.map((one) => [one.name, one.state, one.since, formatActivity(one, new Date(2026, 0, 1, 8).getTime())]),
    [
      ["holds", "needs user", 20, "held mail: 2 messages"],
      ["asks", "needs user", 30, "permission: bash rm"],
      ["old", "needs user", 40, "prompt: a permission or a question is open"],
      ["limited", "waiting", 1, "next try 09:05: 429"],
      ["lead", "waiting", undefined, "ok"],
      ["killed", "cut off", undefined, ""],
    ],
  );
  assert.deepEqual(
    rows.map((one) => row.parse(one)),
    rows,
  );
});

test("a parent's own prompt counts beside its worker's, and a circle of parents ends", () => {
  const asks = { state: "needs user", status: { prompt: prompt(1) } };
  const rows = toRows(scanned("a", { ...asks, parent: "b" }), scanned("b", { ...asks, parent: "a" }));
  assert.deepEqual(
    rows.map(({ needs, parent }) => [needs.length, parent]),
    [
      [1, "b"],
      [1, "a"],
    ],
  );
});

test("a missing figure is an empty cell, and a small one is not zero", () => {
  const used = (input: number, cost?: number) => ({ input, output: 0, cost });
  assert.deepEqual([undefined, ...[0, 999, 1234, 9960, 999_999].map((n) => used(n))].map(formatTokens), [
    "",
    "0",
    "999",
    "1.2k",
    "10k",
    "1.0M",
  ]);
  assert.deepEqual([undefined, used(1), used(1, 0.001), used(1, 12.5)].map(formatCost), ["", "", "<$0.01", "$12.50"]);
});

test("an age stays the same until the moment that findNextAgeChange gives", () => {
  fc.assert(
    fc.property(fc.integer({ min: 0, max: 4e8 }), (now) => {
      const wait = findNextAgeChange([{ since: 0 }, {}], now);
      assert.equal(formatAge(0, now + wait - 1), formatAge(0, now));
      assert.notEqual(formatAge(0, now + wait), formatAge(0, now));
    }),
    { seed: 1 },
  );
  assert.equal(findNextAgeChange([{}], 0), undefined);
});

test("at any size the chosen row is in view, and no line is too wide or holds a control character", () => {
  const text = "宽\x1b[2J\u202e😀\n".repeat(20);
  const status = { doing: text, prompt: prompt(1, text), usage: { input: 5, output: 5, cost: 1 } };
  const peers = buildRoster(Array.from({ length: 30 }, (_, n) => scanned(`peer${n}`, { status, parent: "peer0" })));
  const rows = buildRows(peers, new Map(peers.map(({ id }) => [id, [`todo ${text}`, `branch ${text}`]])));
  const section = { title: "Empty", rows: [] };
  const snapshot = { peers, rows, messages: [], todos: section, reservations: section, mail: section };
  const [columns, height, place] = [fc.integer({ min: 80, max: 250 }), fc.integer({ min: 4, max: 80 }), fc.nat(29)];
  fc.assert(
    fc.property(columns, height, place, place, (columns, height, chosen, top) => {
      const { lines } = drawOverview(snapshot, { chosen, top }, { columns, rows: height }, 1);
      const texts = lines.map((line) =>
        truncateLine(line, columns)
          .map((span) => span.text)
          .join(""),
      );
      assert.ok(
        texts.length <= height &&
          texts.some((line) => line.startsWith(`› ${rows[chosen].name} `) && line.includes("$1.00")),
      );
      for (const line of texts) assert.ok(stringWidth(line) <= columns && !/[\p{Cc}\u202e]/u.test(line), line);
    }),
    { numRuns: 15, seed: 1 },
  );
});

test("text wraps at spaces, and inside a word that is too wide", () => {
  assert.deepEqual(wrap("one two three 宽宽宽宽宽", 7), ["one two", "three", "宽宽宽", "宽宽"]);
});
