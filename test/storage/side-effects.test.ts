import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { binary } from "../support/opencode-setup.js";
import { scratch } from "../support/scratch.js";

const file = (path: string) => fileURLToPath(new URL(path, import.meta.url));
const runtimes = {
  Node: [process.execPath, "--import", import.meta.resolve("tsx")],
  Bun: [binary()],
};
const hosts = { never: "without signal-exit", before: "with signal-exit loaded first", after: "that loads it later" };

for (const [runtime, [program, ...flags]] of Object.entries(runtimes)) {
  for (const [host, label] of Object.entries(hosts)) {
    test(`locks and journals leave no listener or patch in a ${runtime} host ${label}`, (t) => {
      const folder = scratch(t);
      const env = { HOME: folder, BUN_BE_BUN: "1" };
      const args = [...flags, file("side-effects.ts"), folder, host];
      const output = execFileSync(program, args, { env, cwd: folder, encoding: "utf8", timeout: 60_000 });
      const [report, ...rest] = output.trim().split("\n");
      assert.deepEqual(JSON.parse(report), { changed: [], exclusive: true, records: ["one", "two"] });
      assert.deepEqual(rest, host === "never" ? [] : ["host exit handler ran"]);
    });
  }
}
