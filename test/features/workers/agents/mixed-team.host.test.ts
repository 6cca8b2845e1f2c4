import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { isolate } from "../../../support/agents/isolate.js";

const isolation = await isolate();

test("the example lands the work of all three CLIs on a green branch", isolation, async () => {
  const cwd = fileURLToPath(new URL("../../../..", import.meta.url));
  const { stdout } = await promisify(execFile)(process.execPath, ["--import", "tsx", "examples/mixed-team.ts"], {
    cwd,
  });
  assert.equal(stdout.match(/Its work has landed/g)?.length, 3, stdout);
  assert.match(stdout, /3 completed, 3 landed.*Routes: \/health \/login \/orders.*Done/s);
});
