import assert from "node:assert/strict";
import { test } from "node:test";
import { launch, ROOT } from "../../support/cli.js";
import { VERSION } from "../../support/host.js";
import { scratch } from "../../support/scratch.js";

test("the example team takes a plan through a failed check and a conflict to a green branch", async (t) => {
  const env = { PATH: process.env.PATH, HOME: scratch(t), PEERMESH_TEST_OPENCODE: String(VERSION) };
  const { child, done } = launch([process.execPath, "--import", "tsx", "examples/team.ts"], env, { cwd: ROOT });
  t.after(() => child.kill());
  const { code, stdout, stderr } = await done;
  assert.equal(code, 0, stdout + stderr);
  assert.match(stdout, /approve.*"merged".*with a slash.*CONFLICT.*3 landed.*All routes pass(.*pruned){3}.*Done/s);
});
