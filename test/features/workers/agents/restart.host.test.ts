import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { isolate } from "../../../support/agents/isolate.js";
import { shell } from "../../../support/agents/team.js";
import { occurrences } from "../../../support/mesh.js";
import { until } from "../../../support/scratch.js";
import { PATIENCE_MS, setUp } from "./setup.js";

const isolation = await isolate();

/** The test has a pid namespace of its own. */
function isRunning(words: string) {
  return readdirSync("/proc").some((pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8").includes(words);
    } catch {
      // It is no process, or has just ended.
      return false;
    }
  });
}

test("a CLI ends with its host, its parent gets one report, and mail resumes it", isolation, async (t) => {
  const p = await setUp(t, {}, false);
  const held = p.holdRequest("w", ({ text }) => text.includes("first mail"));
  const first = p.holdRequest("w");
  await p.spawn("w", shell("claude", "echo $((6 * 700))"), { cli: "claude", worktree: true });
  await first.reached();
  const mail = await p.bot.post("w", "first mail");
  first.release();
  await held.reached();
  assert.ok(isRunning("--strict-mcp-config"));
  await p.host.kill();
  await until(() => !isRunning("--strict-mcp-config"), "the CLI to end");
  assert.ok(!(await p.bot.me.status(mail))?.seen);

  await p.host.restart();
  await p.host.prompt(p.session, "Hello again.");
  assert.match(await p.report("w"), /was cut off, because its host ended/);
  const second = await p.bot.post("w", "second mail");
  await until(async () => (await p.bot.me.status(second))?.seen, "the mail to be seen", PATIENCE_MS);
  assert.match(await p.report("w", 2), /has finished/);
  const { text } = p.lastRequest("w");
  assert.deepEqual(
    ["first mail", "second mail", 'You are "w"'].map((part) => occurrences(text, part)),
    [1, 1, 1],
    text,
  );
  await p.bot.seen(mail);

  const reloaded = p.holdRequest("w");
  await p.bot.post("w", "third mail");
  await reloaded.reached();
  await p.host.reload();
  await p.host.prompt(p.session, "Hello once more.");
  await until(() => !isRunning("--strict-mcp-config"), "the CLI to end");
  await until(
    async () => (await p.listReports("w")).some((one) => /has failed: OpenCode has ended, or reloaded/.test(one)),
    "the report",
    60_000,
  );
  assert.equal((await p.listReports("w")).filter((one) => /cut off|has failed/.test(one)).length, 2);
});
