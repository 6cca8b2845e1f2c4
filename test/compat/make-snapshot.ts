/**
 * Records what the release offers, and the settings that its `install` writes:
 *
 *     node --import tsx test/compat/make-snapshot.ts
 *
 * It never overwrites a snapshot. If a test fails against one, the product has broken a promise.
 */
import assert from "node:assert/strict";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { homeEnv, launch } from "../support/cli.js";
import { scratch } from "../support/scratch.js";
import { buildRelease, SNAPSHOT } from "./release.js";
import { readSurface } from "./surface.js";

// Scratch folders are also removed when the process exits.
const t = { after() {} };
const release = buildRelease();

async function recordInstall(...args: string[]): Promise<Record<string, string>> {
  const home = scratch(t);
  const command = [process.execPath, join(release, "dist/cli.js"), "install", ...args];
  const { code, stderr } = await launch(command, { ...homeEnv(home), PATH: home }).done;
  assert.equal(code, 0, stderr);
  const files = readdirSync(home, { recursive: true, encoding: "utf8" });
  const read = (file: string) =>
    readFileSync(join(home, file), "utf8").replaceAll(release, "<copy>").replaceAll(process.execPath, "<node>");
  return Object.fromEntries(
    files.filter((file) => statSync(join(home, file)).isFile()).map((file) => [file, read(file)]),
  );
}

const installed = { opencode: await recordInstall() };
for (const agent of ["claude", "codex", "gemini"]) installed[agent] = await recordInstall(agent);
const snapshot = { surface: await readSurface(t, release), installed };
writeFileSync(SNAPSHOT, `${JSON.stringify(snapshot, null, 1)}\n`, { flag: "wx" });
