/** One message from process to process: peermesh, the floor and JetStream take turns, round after round. */
import { mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { join as joinMesh } from "opencode-peermesh/client";
import { startNats } from "../support/nats.js";
import { type Pair, startPair } from "./hop-pair.js";
import { median, type Row } from "./row.js";

const RUNS = 3;
const ROUNDS = 9;
const IN_FLIGHT = 32;
const HISTORY = 100_000;
const megabytes = (bytes: number) => `${(bytes / 1e6).toFixed(1)} MB`;

function journalBytes(folder: string) {
  const boxes = join(folder, "mailboxes");
  return Math.max(...readdirSync(boxes).map((id) => statSync(join(boxes, id, "journal")).size));
}

async function reopening(storageDir: string) {
  const start = performance.now();
  const peer = await joinMesh({ name: "in", storageDir });
  const ms = performance.now() - start;
  await peer.close();
  return ms;
}

function moveToNewMailbox(pair: Pair, folder: string) {
  return pair.run({ count: IN_FLIGHT, inFlight: IN_FLIGHT, folder });
}

/** The median delay of lone messages, and the median rate of the rounds, for each pair. */
async function race<Name extends string>(pairs: Record<Name, Pair>, beforeRound?: (round: number) => unknown) {
  const burst = 3000;
  const runs = Object.entries<Pair>(pairs).map(([name, pair]) => ({ name, pair, delays: [], atRest: [], rates: [] }));
  for (const { pair } of runs) await pair.run({ count: burst, inFlight: IN_FLIGHT });
  for (let round = 0; round < ROUNDS; round++) {
    await beforeRound?.(round);
    for (const { pair, delays } of runs) delays.push(...(await pair.run({ count: 100, inFlight: 1 })).delays);
    for (const { pair, atRest } of runs)
      atRest.push(...(await pair.run({ count: 100, inFlight: 1, pauseMs: 2 })).delays);
    for (const { pair, rates } of runs) rates.push((await pair.run({ count: burst, inFlight: IN_FLIGHT })).rate);
  }
  const figures = runs.map(({ name, delays, atRest, rates }) => [
    name,
    { ms: median(delays), restMs: median(atRest), rate: median(rates) },
  ]);
  return Object.fromEntries(figures) as Record<Name, { ms: number; restMs: number; rate: number }>;
}

/** The rows that must hold in each run. Every run starts its own processes. */
async function measureAgainstFloor(root: string, run: number): Promise<Row[]> {
  const start = (carrier: string) => startPair(carrier, { folder: join(root, `${carrier}-${run}`), natsUrl: "" });
  const pairs = { ours: await start("peermesh"), floor: await start("floor") };
  await pairs.ours.run({ count: HISTORY / 5, inFlight: IN_FLIGHT });
  const { ours, floor } = await race(pairs, (round) => moveToNewMailbox(pairs.ours, join(root, `new-${run}-${round}`)));
  for (const one of Object.values(pairs)) await one.stop();
  const row = (measure: string, key: keyof typeof ours, unit: string, target: Row["target"]): Row => ({
    measure: `${measure}, run ${run}`,
    ours: ours[key],
    base: floor[key],
    baseline: "the floor",
    unit,
    target,
  });
  return [
    row("send to onMessage", "ms", "ms", { atMost: 1.5 }),
    row("send to onMessage after a pause", "restMs", "ms", { atMost: 1.5 }),
    row("delivered per second", "rate", "/s", { atLeast: 0.25 }),
  ];
}

export async function measure(): Promise<Row[]> {
  const root = mkdtempSync(join(tmpdir(), "pm-"));
  const nats = await startNats(root);
  try {
    const runs: Row[][] = [];
    for (let run = 1; run <= RUNS; run++) runs.push(await measureAgainstFloor(root, run));
    const pair = (carrier: string, name = carrier) =>
      startPair(carrier, { folder: join(root, name), natsUrl: nats.url });
    const pairs = {
      ours: await pair("peermesh"),
      stream: await pair("jetstream"),
      far: await pair("machines"),
      aged: await pair("peermesh", "aged"),
    };
    await pairs.ours.run({ count: HISTORY / 5, inFlight: IN_FLIGHT });
    const half = await pairs.aged.run({ count: HISTORY / 2, inFlight: IN_FLIGHT });
    const whole = await pairs.aged.run({ count: HISTORY / 2, inFlight: IN_FLIGHT });
    const { ours, stream, far, aged } = await race(pairs, (round) =>
      moveToNewMailbox(pairs.ours, join(root, `new-${round}`)),
    );
    for (const one of Object.values(pairs)) await one.stop();
    const note =
      `recipient's memory ${megabytes(half.rss)} at 50,000 and ${megabytes(whole.rss)} at 100,000; ` +
      `largest journal ${megabytes(journalBytes(join(root, "aged")))}; ` +
      `reopened in ${(await reopening(join(root, "aged"))).toFixed(0)} ms`;
    const delay = { measure: "send to onMessage", unit: "ms", ours: ours.ms };
    const rate = { measure: "delivered per second", unit: "/s", ours: ours.rate };
    const old = { baseline: "a new mailbox" };
    return [
      ...runs[0].flatMap((_, at) => runs.map((rows) => rows[at])),
      { ...delay, base: stream.ms, baseline: "JetStream" },
      { ...rate, base: stream.rate, baseline: "JetStream", target: { atLeast: 1 } },
      { ...delay, measure: "send to onMessage, over NATS", ours: far.ms, base: stream.ms, baseline: "JetStream" },
      { ...rate, measure: "delivered per second, over NATS", ours: far.rate, base: stream.rate, baseline: "JetStream" },
      {
        ...delay,
        ...old,
        measure: "delay after 100,000 messages",
        ours: aged.ms,
        base: ours.ms,
        target: { atMost: 1.2 },
      },
      {
        ...rate,
        ...old,
        measure: "rate after 100,000 messages",
        ours: aged.rate,
        base: ours.rate,
        target: { atLeast: 1 / 1.2 },
        note,
      },
    ];
  } finally {
    await nats.end("SIGKILL");
    rmSync(root, { recursive: true, force: true });
  }
}
