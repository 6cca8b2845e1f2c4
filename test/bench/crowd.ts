/** 1,000 peers on 20 machines beside 100 on 2, all in this process, with one connection for each machine. */
import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join as joinPath } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Client, join } from "opencode-peermesh/client";
import { startNats } from "../support/nats.js";
import { until } from "../support/scratch.js";
import { UNTHROTTLED } from "./carrier-peermesh.js";
import { median, type Row } from "./row.js";

const PER_MACHINE = 50;
const BROADCASTS = 9;
/** Lets the acknowledgements and registry entries of one broadcast settle before the next. */
const REST_MS = 300;

async function timed(work: () => Promise<unknown>) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

async function crowd(machines: number) {
  const root = mkdtempSync(joinPath(tmpdir(), "pm-"));
  const server = await startNats(root);
  const peers: Client[] = [];
  let received = 0;
  const joinAt = async (machine: string, name: string) => {
    const nats = { url: server.url, machine, trust: ["new"] };
    const storageDir = joinPath(root, machine);
    peers.push(await join({ name, nats, storageDir, ...UNTHROTTLED, onMessage: () => received++ }));
    return peers.at(-1);
  };
  try {
    const total = machines * PER_MACHINE;
    for (let n = 0; n < total; n++) await joinAt(`m${n % machines}`, `p${n}`);
    let me: Client;
    const firstList = await timed(async () => {
      me = await joinAt("new", "me");
      await until(async () => (await me.peers()).length === total, "every peer to be listed");
    });
    const sends = [];
    for (let n = 0; n < 100; n++) sends.push(await timed(() => me.send(`p${n}@m${n % machines}`, "one")));
    const broadcast = async () => {
      const expected = received + total;
      assert.equal((await me.send("@all", "all")).results.length, total);
      await until(() => received === expected, "every peer to have its mail", 120_000);
    };
    const broadcasts = [];
    for (let n = 0; n < BROADCASTS; n++) {
      await sleep(REST_MS);
      broadcasts.push(await timed(broadcast));
    }
    return { firstList, send: median(sends), everyone: median(broadcasts) };
  } finally {
    for (const peer of peers) await peer.close();
    await server.end("SIGKILL");
    rmSync(root, { recursive: true, force: true });
  }
}

export async function measure(): Promise<Row[]> {
  // The small crowd comes last. Alone it does too little for the engine to optimise the code, which doubles its times.
  const [many, few] = [await crowd(20), await crowd(2)];
  const row = (measure: string, key: keyof typeof few): Row => ({
    measure: `1,000 peers over NATS: ${measure}`,
    ours: many[key],
    base: few[key],
    baseline: "100 peers",
    unit: "ms",
  });
  return [
    row("join and list them", "firstList"),
    row("a first send, to `delivered`", "send"),
    { ...row("`@all`", "everyone"), target: { atMost: 12 } },
  ];
}
