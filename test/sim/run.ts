import { fork } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { Command, InvalidArgumentError } from "commander";
import type { Counts } from "./stage.js";
import { simulate } from "./world.js";

export interface Summary {
  seeds: number;
  counts: Counts;
  failures: { seed: number; violation: string }[];
}

interface Options {
  seed?: number;
  seeds: number;
  from: number;
  workers: number;
  maxFailures: number;
  json?: true;
}

function positive(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError("Give a whole number from 1 to 999999999.");
  return Number(text);
}

function add(total: Summary, part: Summary): Summary {
  total.seeds += part.seeds;
  for (const [what, count] of Object.entries(part.counts)) total.counts[what] = (total.counts[what] ?? 0) + count;
  total.failures.push(...part.failures);
  return total;
}

async function runHere({ from, seeds, maxFailures }: Options): Promise<Summary> {
  const total: Summary = { seeds: 0, counts: {}, failures: [] };
  for (let seed = from; seed < from + seeds && total.failures.length < maxFailures; seed++) {
    const { counts, violation } = await simulate(seed);
    add(total, { seeds: 1, counts, failures: violation ? [{ seed, violation }] : [] });
  }
  return total;
}

async function runInWorkers({ from, seeds, workers, maxFailures }: Options): Promise<Summary> {
  const share = Math.ceil(seeds / workers);
  const parts = Array.from({ length: Math.ceil(seeds / share) }, async (_, at): Promise<Summary> => {
    const given = { from: from + at * share, seeds: Math.min(share, seeds - at * share), "max-failures": maxFailures };
    const args = Object.entries(given).map(([name, value]) => `--${name}=${value}`);
    const worker = fork(fileURLToPath(import.meta.url), [...args, "--workers=1", "--json"], {
      stdio: ["ignore", "pipe", "inherit", "ipc"],
    });
    const [chunks, [code, signal]] = await Promise.all([worker.stdout?.toArray(), once(worker, "exit")]);
    if (!chunks?.length) throw new Error(`the worker for seeds from ${given.from} ended with ${signal ?? code}`);
    return JSON.parse(Buffer.concat(chunks).toString());
  });
  return (await Promise.all(parts)).reduce(add);
}

function show({ seeds, counts, failures }: Summary): void {
  for (const what of Object.keys(counts).sort()) console.log(`${String(counts[what]).padStart(10)}  ${what}`);
  for (const { seed, violation } of failures) console.log(`seed ${seed}: ${violation}`);
  console.log(`${seeds} seeds, ${failures.length} failed, ${(performance.now() / 1000).toFixed(1)} s`);
  if (failures[0]) console.log(`Replay one with: npm run simulate -- --seed ${failures[0].seed}`);
}

const options = new Command("simulate")
  .description("Runs the real mailbox over a simulated disk, network, clock and host.")
  .option("--seed <n>", "replay this seed with a trace", positive)
  .option("--seeds <n>", "how many seeds to run", positive, 100_000)
  .option("--from <n>", "the first seed", positive, 1)
  .option("--workers <n>", "processes to share the seeds", positive, 2)
  .option("--max-failures <n>", "a worker stops after this many", positive, 10)
  .option("--json", "print the summary as JSON")
  .parse()
  .opts<Options>();

if (options.seed) {
  const { violation } = await simulate(options.seed, console.log);
  console.log(`seed ${options.seed}: ${violation ?? "passed"}`);
  if (violation) process.exitCode = 1;
} else {
  const summary = await (options.workers === 1 ? runHere(options) : runInWorkers(options));
  if (options.json) console.log(JSON.stringify(summary));
  else show(summary);
  if (summary.failures.length > 0) process.exitCode = 1;
}
