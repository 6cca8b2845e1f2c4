/** Two senders stream to two recipients, each a process of its own, while they are killed at random. */
import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { MessageStatus, SendResult } from "../../src/client.js";
import { until } from "../support/scratch.js";
import { type Child, startChild } from "./child.js";
import type { Random } from "./random.js";

const LIMITS = { sendRatePerMin: 1e6, recvRatePerMin: 1e6, maxQueue: 1e6 };
const IN_FLIGHT = 8;
const PATIENCE_MS = 60_000;

/** The messages from one sender to one recipient, numbered from 0. */
interface Stream {
  from: string;
  to: string;
  next: number;
  /** Sends that have had no answer. Only these are ever tried again, so a retry cannot hide a loss. */
  open: Set<number>;
  /** How many the sender has been told are delivered. */
  told: number;
  /** `told` at the start of each of the recipient's runs. */
  toldAtStart: number[];
}

const idOf = ({ from, to }: Stream, n: number) => `${from}.${to}.${n}`;
/** Some are long, so that kills also meet compactions and writes of several pages. */
const textOf = (stream: Stream, n: number) => idOf(stream, n).padEnd(n % 4 === 0 ? 8000 : 200, "~");

/**
 * A run of the recipient gets consecutive messages. It may begin with some that the killed run had, but with none
 * that was reported delivered. Returns the number of such repeats.
 */
function audit(stream: Stream, runs: Child[]): number {
  let [reached, repeats] = [0, 0];
  for (const [run, child] of runs.entries()) {
    const where = `run ${run} of ${stream.to}, from ${stream.from}`;
    const told = stream.toldAtStart[run];
    assert.ok(told <= reached, `before ${where}: ${told} were reported delivered, and ${reached} had arrived`);
    const got = child.got().filter(({ from }) => from === stream.from);
    if (got.length === 0) continue;
    const first = Number(got[0].id.split(".").at(-1));
    assert.ok(first <= reached, `${where}: began at ${first}, so ${reached} is lost or late`);
    assert.ok(first >= told, `${where}: ${first} came again after it was reported delivered`);
    for (const [i, { id, text }] of got.entries()) {
      assert.equal(id, idOf(stream, first + i), `${where}: got ${id} where ${first + i} was due`);
      assert.ok(text === textOf(stream, first + i), `${where}: the text of ${id} has changed`);
    }
    repeats += Math.min(reached - first, got.length);
    reached = Math.max(reached, first + got.length);
  }
  assert.equal(reached, stream.next, `${stream.to} has ${reached} of the ${stream.next} from ${stream.from}`);
  return repeats;
}

export async function killLibraryPeers(kills: number, random: Random) {
  const root = mkdtempSync("/tmp/pm-");
  const [senders, recipients] = [
    ["s1", "s2"],
    ["r1", "r2"],
  ];
  const names = [...recipients, ...senders];
  const streams: Stream[] = senders.flatMap((from) =>
    recipients.map((to) => ({ from, to, next: 0, open: new Set<number>(), told: 0, toldAtStart: [] })),
  );
  const runs: Record<string, Child[]> = Object.fromEntries(names.map((name) => [name, []]));
  const current = (name: string) => runs[name].at(-1);
  const answered = new Set<Child>();
  const tally = { senders: 0, recipients: 0, whileJoining: 0 };
  let flowing = true;
  let failure: unknown;

  const wait = (condition: () => unknown, what: string) =>
    until(() => (failure ? Promise.reject(failure) : condition()), what, PATIENCE_MS);

  async function send(child: Child, stream: Stream, n: number, isRetry: boolean) {
    stream.open.add(n);
    const result = await child.call<SendResult>("send", stream.to, textOf(stream, n), { id: idOf(stream, n) });
    if (!result) return false;
    const allowed = isRetry ? /^(delivered|queued|duplicate)$/ : /^(delivered|queued)$/;
    assert.match(result.status, allowed, `${result.id} is ${result.status}: ${result.detail}`);
    stream.open.delete(n);
    answered.add(child);
    if (result.status === "delivered") stream.told = Math.max(stream.told, n + 1);
    return true;
  }

  function feed(child: Child, stream: Stream) {
    const lane = async () => {
      while (flowing && child === current(stream.from) && (await send(child, stream, stream.next++, false))) {
        await sleep(random(60));
      }
    };
    const retries = [...stream.open].map((n) => send(child, stream, n, true));
    Promise.all([...retries, ...Array.from({ length: IN_FLIGHT }, lane)]).catch((error) => {
      failure ??= error;
    });
  }

  async function start(name: string) {
    for (const stream of streams) if (stream.to === name) stream.toldAtStart.push(stream.told);
    const log = join(root, `${name}.${runs[name].length}.log`);
    const child = startChild({ name, storageDir: join(root, "mesh"), log, ...LIMITS });
    runs[name].push(child);
    await child.loaded;
    for (const stream of streams) if (stream.from === name) feed(child, stream);
  }

  const isAtWork = (name: string) =>
    senders.includes(name) ? answered.has(current(name)) : current(name).got().length > 0;

  async function kill(name: string) {
    tally[senders.includes(name) ? "senders" : "recipients"]++;
    await current(name).kill();
    await start(name);
  }

  try {
    for (const name of names) {
      await start(name);
      await current(name).call("id");
    }
    for (let left = kills; left > 0; ) {
      const victims = [...new Set([names[random(4)], ...(random(4) === 0 ? [names[random(4)]] : [])])].slice(0, left);
      await wait(() => victims.every(isAtWork), `traffic at ${victims}`);
      await sleep(random(100));
      await Promise.all(victims.map(kill));
      left -= victims.length;
      if (left === 0 || victims.length > 1 || random(6) > 0) continue;
      await sleep(random(30));
      await kill(victims[0]);
      tally.whileJoining++;
      left--;
    }
    flowing = false;
    await wait(() => streams.every(({ open }) => open.size === 0), "an answer to every send");
    for (const stream of streams) {
      const last = idOf(stream, stream.next - 1);
      const status = () => current(stream.from).call<MessageStatus>("status", last);
      await wait(async () => (await status()).final === "delivered", `the delivery of ${last}`);
    }
    await Promise.all(names.map((name) => current(name).kill()));
    const repeats = streams.reduce((sum, stream) => sum + audit(stream, runs[stream.to]), 0);
    const warnings = names.flatMap((name) => runs[name].map((child) => child.errors())).join("");
    assert.equal(warnings, "", `a kill must damage nothing, but peers warned:\n${warnings}`);
    rmSync(root, { recursive: true });
    return { ...tally, messages: streams.reduce((sum, { next }) => sum + next, 0), repeats };
  } catch (cause) {
    flowing = false;
    await Promise.allSettled(names.map((name) => current(name)?.kill()));
    throw new Error(`The kills of library peers failed. Their files are kept in ${root}.`, { cause });
  }
}
