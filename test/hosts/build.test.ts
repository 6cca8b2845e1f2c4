import assert from "node:assert/strict";
import { appendFileSync, existsSync, linkSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { copyProduct } from "../features/product-copy.js";
import { homeEnv, launch } from "../support/cli.js";
import { scratch } from "../support/scratch.js";

const build = (copy: string) => launch([process.execPath, "scripts/build.mjs"], homeEnv(copy)).done;

test("a rebuild leaves unchanged files alone, and writes into no file that a process may be reading", async (t) => {
  const copy = scratch(t);
  copyProduct(copy);
  const dist = (name: string) => join(copy, "dist", name);
  const stamp = (name: string) => `${statSync(dist(name)).ino} ${statSync(dist(name)).ctimeMs}`;
  assert.equal((await build(copy)).code, 0);
  const others = readdirSync(dist("."), { recursive: true, encoding: "utf8" }).filter(
    (name) => name !== "cli.js" && /\.js(on)?$/.test(name),
  );
  const [stamps, text] = [others.map(stamp), readFileSync(dist("cli.js"), "utf8")];
  linkSync(dist("cli.js"), join(copy, "opened"));
  appendFileSync(dist("chunks/old.js"), "");
  appendFileSync(join(copy, "src/cli.ts"), 'process.title = "rebuilt";');

  assert.equal((await build(copy)).code, 0);
  assert.deepEqual(others.map(stamp), stamps);
  assert.match(readFileSync(dist("cli.js"), "utf8"), /rebuilt/);
  assert.equal(readFileSync(join(copy, "opened"), "utf8"), text);
  assert.ok(statSync(dist("cli.js")).mode & 0o100);
  assert.ok(!existsSync(dist("chunks/old.js")));
});

test("the build refuses a lazy import of a CommonJS package", async (t) => {
  const copy = scratch(t);
  copyProduct(copy);
  appendFileSync(join(copy, "src/client.ts"), 'export const { parse } = await import("yaml");');
  const { code, stderr } = await build(copy);
  assert.equal(code, 1);
  assert.match(stderr, /src\/client\.ts imports the CommonJS package "yaml" lazily/);
});
