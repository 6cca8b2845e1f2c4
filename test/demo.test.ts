import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { scratch, until } from "./support/scratch.js";

async function startDemo(t) {
  const home = scratch(t);
  const env = { PATH: process.env.PATH, HOME: home, PEERMESH_DIR: home, XDG_DATA_HOME: home, XDG_CONFIG_HOME: home };
  const cwd = fileURLToPath(new URL("..", import.meta.url));
  const child = spawn(process.execPath, ["--import", "tsx", "examples/demo.ts"], { cwd, env });
  t.after(() => child.kill());
  const demo = { child, home, output: "", closed: once(child, "close") };
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (text) => {
      demo.output += text;
    });
  }
  return demo;
}

async function assertNothingIsLeft({ home, output }) {
  assert.deepEqual(await readdir(home), []);
  assert.equal(existsSync(/happens in (.+), which/.exec(output)[1]), false);
  for (const [, pid] of output.matchAll(/as process (\d+)/g))
    assert.throws(() => process.kill(Number(pid), 0), /ESRCH/);
}

test("the demo shows its four scenes, and leaves nothing behind", async (t) => {
  const demo = await startDemo(t);
  assert.deepEqual(await demo.closed, [0, null], demo.output);
  assert.match(demo.output, /model is scripted.*Discovery.*its answer.*held message.*killed recipient.*Done/s);
  await assertNothingIsLeft(demo);
});

test("the demo cleans up on Ctrl-C", async (t) => {
  const demo = await startDemo(t);
  await until(() => demo.output.includes("as process"), "the first host", 60_000);
  demo.child.kill("SIGINT");
  assert.deepEqual(await demo.closed, [130, null], demo.output);
  await assertNothingIsLeft(demo);
});
