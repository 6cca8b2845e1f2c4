import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { type TestContext, test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const HEAP_MIB = 128;
const GROWTH_MIB = 192;

/** Buffers lie outside the heap, so the growth of the peak resident size has a cap too. Gives the outcomes met. */
async function fuzz(t: TestContext, target: string) {
  const program = fileURLToPath(new URL("fuzz.ts", import.meta.url));
  const args = [`--max-old-space-size=${HEAP_MIB}`, "--import", "tsx", program, target];
  const { stdout } = await promisify(execFile)(process.execPath, args, { timeout: 120_000 });
  const { outcomes, grownMiB } = JSON.parse(stdout);
  t.diagnostic(stdout.trim());
  assert.ok(grownMiB <= GROWTH_MIB, `the process grew by ${grownMiB} MiB`);
  return Object.keys(outcomes).sort();
}

test("any packets survive any chunking, and damaged ones are refused without harm to the next", async (t) => {
  assert.deepEqual(await fuzz(t, "packets"), ["cut", "refused", "whole"]);
});

test("a packet that is built to exhaust memory is refused within the cap", async (t) => {
  assert.deepEqual(await fuzz(t, "large-packets"), ["refused"]);
});

test("a damaged journal gives its untouched records, and none invented, doubled or out of order", async (t) => {
  assert.deepEqual(await fuzz(t, "journals"), ["damaged", "empty", "sound"]);
});
