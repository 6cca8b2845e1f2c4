import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { test } from "node:test";
import { scratch, until } from "./support/scratch.js";

const isAlive = (pid: number) => {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
};

test("a process that a test started does not outlive a killed test", async (t) => {
  const script = `
    const { spawnGuarded } = await import(${JSON.stringify(new URL("./support/process.ts", import.meta.url).href)});
    console.log(String((await spawnGuarded(["sleep", "60"], process.argv[1], { PATH: process.env.PATH })).pid));`;
  const owner = spawn(process.execPath, ["--import", "tsx", "--input-type=module", "-e", script, scratch(t)]);
  t.after(() => owner.kill("SIGKILL"));
  const pid = Number(String(await once(owner.stdout, "data")));
  assert.ok(isAlive(pid));
  owner.kill("SIGKILL");
  await until(() => !isAlive(pid), "the orphan to end");
});
