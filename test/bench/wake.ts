/**
 * From `send_message` in one OpenCode process to the model request of an idle session in another, against a third
 * process, without the mesh, that stores the same text and wakes its session through its own plugin API.
 *
 * Our clock starts as the tool's `execute` is entered, and the baseline's just before its first API call. Neither
 * runs inside a sender's turn. Both stop when the scripted model has the request.
 */
import assert from "node:assert/strict";
import { mkdir, writeFile } from "node:fs/promises";
import { connect } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath, pathToFileURL } from "node:url";
import type { Version } from "../support/host.js";
import { agent } from "../support/mesh.js";
import { until } from "../support/scratch.js";
import { World } from "../support/world.js";
import { measureBurst } from "./burst.js";
import { median, type Row } from "./row.js";
import { now, type Order, type Receipt } from "./wake-probe.js";

const WARM_UP = 3;
const ROUNDS = 15;
/** A host goes on working for a moment after it reports a turn's end. */
const SETTLE_MS = 30;

async function probePackage(world: World): Promise<string> {
  const folder = join(world.root, "probe");
  const source = fileURLToPath(new URL("wake-probe.ts", import.meta.url));
  const manifest = { name: "wake-probe", type: "module", main: "./server.js", exports: { "./server": "./server.js" } };
  await mkdir(folder);
  await writeFile(join(folder, "package.json"), JSON.stringify(manifest));
  await writeFile(join(folder, "server.js"), `export { default } from ${JSON.stringify(source)};\n`);
  return pathToFileURL(folder).href;
}

async function wakeIn(world: World, version: Version): Promise<Row> {
  const plugin = await probePackage(world);
  const start = async (name: string, withMesh: boolean) => {
    const socket = join(world.root, `${name}.sock`);
    const env = { PROBE_SOCKET: socket, PROBE_MESH: withMesh ? "1" : "" };
    return { socket, host: await world.host(name, { version, plugin, env }) };
  };
  const [sender, recipient, bare] = [await start("from", true), await start("to", true), await start("bare", false)];
  const bareSession = async (): Promise<string> => {
    const session = await bare.host.createSession();
    await bare.host.prompt(session, "Hello");
    return session;
  };
  const [from, to, stepwise, atOnce] = await Promise.all([
    sender.host.createSession(),
    agent(recipient.host),
    bareSession(),
    bareSession(),
  ]);

  const asked = new Map<string, { at: number; news: string }>();
  world.model.rule(({ session, news }) => void asked.set(session, { at: now(), news }));
  const time = async (origin: typeof sender, goal: typeof sender, session: string, order: Order): Promise<number> => {
    asked.clear();
    const socket = connect(origin.socket);
    socket.write(JSON.stringify(order));
    const { startedAt, result, error } = (await json(socket)) as Receipt;
    assert.ifError(error);
    if (order.way === "mesh") assert.match(result ?? "", /^(delivered|queued)/);
    const { at, news } = await until(() => asked.get(session), `the model request after "${order.way}"`);
    assert.ok(news.includes(order.args.message), news);
    await goal.host.idle(session);
    await sleep(SETTLE_MS);
    return at - startedAt;
  };

  const rounds: { ours: number; base: number; oneCall: number }[] = [];
  for (let round = 0; round < WARM_UP + ROUNDS; round++) {
    const args = { to: to.name, message: `Round ${round} `.padEnd(200, "x") };
    const none = { id: "", shown: "", sent: "" };
    const ours = await time(sender, recipient, to.session, { way: "mesh", sessionID: from, args, post: none });
    const stored = (await recipient.host.transcript(to.session)).findLast(({ role }) => role === "user");
    assert.ok(stored);
    await sleep(SETTLE_MS);
    const without = (way: Order["way"], sessionID: string, mark: string): Promise<number> =>
      time(bare, bare, sessionID, { way, sessionID, args, post: { ...stored, id: stored.id + mark } });
    const base = await without("store, wake", stepwise, "a");
    rounds.push({ ours, base, oneCall: await without("one call", atOnce, "b") });
  }
  const medianOf = (side: keyof (typeof rounds)[number]): number => median(rounds.slice(WARM_UP).map((r) => r[side]));
  return {
    measure: `OpenCode ${version}: \`send_message\` to the recipient's model request`,
    ours: medianOf("ours"),
    base: medianOf("base"),
    baseline: "the host's own store and wake",
    unit: "ms",
    target: { atMost: 1.5 },
    note: `${medianOf("oneCall").toFixed(1)} ms for the host when one call both stores and wakes`,
  };
}

export async function measureWake(version: Version): Promise<Row> {
  const world = await World.create();
  try {
    return await wakeIn(world, version);
  } finally {
    await world.close();
  }
}

export async function measure(versions: Version[] = [1, 2]): Promise<Row[]> {
  const rows: Row[] = [];
  for (const part of [measureWake, measureBurst]) for (const version of versions) rows.push(await part(version));
  return rows;
}
