/** `list_agents` over a large registry, against reading the same files and doing nothing with them. */
import assert from "node:assert/strict";
import { mkdirSync, readFile, writeFileSync } from "node:fs";
import { mkdtemp, readdir, readFile as readText, rm } from "node:fs/promises";
import { join } from "node:path";
import { standIn } from "../support/tools.js";
import { median, type Row } from "./row.js";

const SIZES = [
  { sessions: 500, rounds: 31 },
  { sessions: 5000, rounds: 9 },
];
/** The baseline is the quickest of these numbers of reads in flight. */
const IN_FLIGHT = [8, 32, 128];

async function readAll(folder: string, inFlight: number): Promise<void> {
  const names = await readdir(folder);
  const lane = (): Promise<void> =>
    new Promise((done, fail) => {
      const next = (error?: Error | null): void => {
        const name = names.pop();
        if (error) fail(error);
        else if (name) readFile(`${folder}/${name}`, next);
        else done();
      };
      next();
    });
  await Promise.all(Array.from({ length: inFlight }, lane));
}

async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

async function listing(sessions: number, rounds: number) {
  const root = await mkdtemp("/tmp/pm-");
  const [directory, storageDir] = [join(root, "project"), join(root, "mesh")];
  mkdirSync(directory);
  const host = await standIn({ directory, options: { storageDir } });
  try {
    const folder = join(storageDir, "registry");
    const [, me] = /^You are .* \(id (.+)\)/m.exec(await host.text("list_agents")) ?? [];
    const model = JSON.parse(await readText(join(folder, `${me}.json`), "utf8"));
    const register = (updatedAt: number): void => {
      for (let n = 0; n < sessions; n++) {
        const id = model.id.slice(0, -6) + n.toString(16).padStart(6, "0");
        const name = `project${(n * 7919) % 101}-${id.slice(-4)}`;
        const session = { id: `ses_${n}`, title: `Work on part ${n} of the project` };
        writeFileSync(join(folder, `${id}.json`), `${JSON.stringify({ ...model, id, name, session, updatedAt })}\n`);
      }
    };
    register(0);
    const list = (): Promise<string> => host.text("list_agents");
    const text = await list();
    assert.ok(Number.parseInt(text, 10) >= sessions, text);

    const ours: number[] = [];
    const plain = IN_FLIGHT.map((inFlight) => ({ inFlight, times: [] as number[] }));
    for (let round = 0; round < rounds; round++) {
      ours.push(await timed(list));
      for (const { inFlight, times } of plain) times.push(await timed(() => readAll(folder, inFlight)));
    }
    const changed: number[] = [];
    for (let round = 1; round <= 3; round++) {
      register(round);
      changed.push(await timed(list));
    }
    const base = Math.min(...plain.map(({ times }) => median(times)));
    return { sessions, ours: median(ours), base, changed: median(changed), length: text.length };
  } finally {
    await host.close();
    await rm(root, { recursive: true, force: true });
  }
}

export async function measure(): Promise<Row[]> {
  const results: Awaited<ReturnType<typeof listing>>[] = [];
  for (const { sessions, rounds } of SIZES) results.push(await listing(sessions, rounds));
  const [few, many] = results;
  assert.ok(few && many);
  const rows = results.map(({ sessions, ours, base, changed }): Row => {
    const count = sessions.toLocaleString("en-US");
    return {
      measure: `\`list_agents\` with ${count} sessions`,
      ours,
      base,
      baseline: `reading ${count} small files`,
      unit: "ms",
      target: { atMost: 2 },
      note: `${changed.toFixed(1)} ms when every entry has changed since the last listing`,
    };
  });
  const length: Row = {
    measure: "`list_agents` text with 5,000 sessions",
    ours: many.length,
    base: few.length,
    baseline: "with 500 sessions",
    unit: "characters",
    target: { atMost: 1.1 },
  };
  return [...rows, length];
}
