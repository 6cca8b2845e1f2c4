/** Runs the suites of test/suites.ts, two files at a time. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { parseArgs, stripVTControlCharacters } from "node:util";
import { listRuns, type Run, TEST_FOLDER } from "./suites.js";

const USAGE = `usage: node --import tsx test/run.ts [--quick | --rest] [--list] [PART-OF-A-PATH...]
With neither --quick nor --rest, both suites run. --list prints the runs and starts none.`;

const WORKERS = 2;
/** A file that hangs fails after this long, so that the other results still come. */
const LIMIT_MS = 20 * 60_000;

const total = { passed: 0, failed: 0, skipped: 0 };
const failedRuns: string[] = [];

const describeRun = ({ file, host }: Run) =>
  `test/${file}${{ none: "", fake: " on the fake host" }[host] ?? ` on OpenCode ${host}`}`;

function exitWithUsage(problem: string): never {
  console.error(`${problem}\n${USAGE}`);
  process.exit(2);
}

function readArguments() {
  const flag = { type: "boolean" } as const;
  try {
    return parseArgs({ options: { quick: flag, rest: flag, list: flag }, allowPositionals: true });
  } catch (error) {
    exitWithUsage(error.message);
  }
}

async function runFile(run: Run) {
  // `npm run --silent` passes its log level on, which would also silence the npm commands inside tests.
  const { npm_config_loglevel, PEERMESH_TEST_OPENCODE, ...env } = process.env;
  if (run.host !== "none") env.PEERMESH_TEST_OPENCODE = run.host;
  const started = performance.now();
  const args = ["--import", "tsx", "--test", "--test-reporter=spec", join(TEST_FOLDER, run.file)];
  const child = spawn(process.execPath, args, { env, stdio: ["ignore", "pipe", "pipe"], timeout: LIMIT_MS });
  const chunks: Buffer[] = [];
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => chunks.push(chunk));
  const [code, signal] = await once(child, "close");
  const output = stripVTControlCharacters(Buffer.concat(chunks).toString());
  report(run, output, signal ?? code, (performance.now() - started) / 1000);
}

function report(run: Run, output: string, exit: number | string, seconds: number) {
  const summary = /^ℹ (tests|suites|pass|fail|cancelled|skipped|todo|duration_ms) ([\d.]+)\n/gm;
  const counts = Object.fromEntries([...output.matchAll(summary)].map(([, name, count]) => [name, Number(count)]));
  const { pass = 0, fail = 0, cancelled = 0, skipped = 0, todo = 0 } = counts;
  // A crash may leave no summary, or one that counts no failure.
  const failed = fail + cancelled || Number(exit !== 0 || !counts.tests);
  total.passed += pass;
  total.failed += failed;
  total.skipped += skipped + todo;
  if (failed) failedRuns.push(describeRun(run));
  console.log(`${failed ? `FAILED (${exit})` : "ok"} ${seconds.toFixed(1)} s ${describeRun(run)}`);
  console.log(output.replace(summary, "").trimEnd().replace(/^/gm, "  "));
}

const { values, positionals } = readArguments();
const queue = listRuns()
  .filter(({ suite }) => values[suite] || !(values.quick || values.rest))
  .filter(({ file }) => positionals.length === 0 || positionals.some((part) => `test/${file}`.includes(part)));
if (queue.length === 0) exitWithUsage("No test file matches.");

if (values.list) {
  for (const run of queue) console.log(`${run.suite} ${describeRun(run)}`);
} else {
  const work = async () => {
    while (queue.length > 0) await runFile(queue.shift());
  };
  await Promise.all(Array.from({ length: WORKERS }, work));
  for (const run of failedRuns) console.log(`FAILED ${run}`);
  console.log(`${total.passed} passed, ${total.failed} failed, ${total.skipped} skipped`);
  process.exitCode = total.failed > 0 ? 1 : 0;
}
