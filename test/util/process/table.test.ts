import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { test } from "node:test";
import { describeProcess, listDescendants } from "../../../src/util/process/table.js";

test("the table shows a child's child, with its program and parent", async (t) => {
  const shell = spawn("/bin/sh", ["-c", "sh -c 'echo $$; read line'; :"]);
  t.after(() => shell.stdin.end());
  const inner = Number(String((await once(shell.stdout, "data"))[0]));
  assert.deepEqual(await listDescendants(shell.pid), [inner]);
  const { program, parent } = await describeProcess(inner);
  assert.deepEqual([program, parent], ["sh", shell.pid]);
});
