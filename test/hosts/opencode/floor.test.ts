/** OpenCode 1.18.14, the last release that orders messages by id. Its binary is fetched once, when this file first runs. */
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { before, test } from "node:test";
import { promisify } from "node:util";
import { peermesh, ROOT } from "../../support/cli.js";
import { client } from "../../support/mesh.js";
import { until } from "../../support/scratch.js";
import { World } from "../../support/world.js";

const PACKAGE = `opencode-${process.platform}-${process.arch}@1.18.14`;
const FOLDER = join(ROOT, "node_modules", ".cache", PACKAGE);
const PROGRAM = join(FOLDER, "bin", "opencode");
const REASON = /OpenCode 1\.18\.14 is not supported: peermesh needs 1\.18\.15 or later/;

before(async () => {
  if (existsSync(PROGRAM)) return;
  const run = promisify(execFile);
  await mkdir(dirname(FOLDER), { recursive: true });
  const cwd = await mkdtemp(`${FOLDER}-`);
  const { stdout } = await run("npm", ["pack", PACKAGE, "--silent", "--prefer-offline"], { cwd });
  await run("tar", ["xzf", stdout.trim()], { cwd });
  await rename(join(cwd, "package"), FOLDER);
  await rm(cwd, { recursive: true });
});

test("on OpenCode 1.18.14 the plugin stays off and says why, so mail starts no endless loop", async (t) => {
  const world = await World.create(t);
  const host = await world.host("app", { version: 1, program: PROGRAM, options: { name: "old" } });
  const session = await host.createSession();
  await host.prompt(session, "hello");
  const bot = await client(world);
  assert.doesNotMatch((await bot.me.send("old", "ping")).status, /delivered|queued/);
  await host.prompt(session, "again");
  assert.equal(world.model.requests.length, 2);
  await until(() => REASON.test(host.toasts().join()) && REASON.test(host.log()), "a toast and a line in the log");
});

test("install and doctor name the oldest supported release", async (t) => {
  const world = await World.create(t);
  const env = { ...world.env, PATH: dirname(PROGRAM) };
  assert.match((await peermesh(env, ["install"])).stderr, REASON);
  const { code, stdout } = await peermesh(env, ["doctor"]);
  assert.equal(code, 1);
  assert.match(stdout, REASON);
});
