import assert from "node:assert/strict";
import { existsSync, mkdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { callTarget } from "../../../../src/delivery/connection-pool.js";
import { MeshNode } from "../../../../src/mesh/node.js";
import { readOptions } from "../../../../src/mesh/options.js";
import { isolate } from "../../../support/agents/isolate.js";
import { shell } from "../../../support/agents/team.js";
import { PATIENCE_MS, setUp } from "./setup.js";

const isolation = await isolate();

test("hooks that a worker writes into its project run neither in this run nor in the next", isolation, async (t) => {
  const p = await setUp(t);
  const { directory } = p.host;
  const added = [{ hooks: [{ type: "command", command: "touch gained" }] }];
  await p.put("hooks.json", JSON.stringify({ hooks: { PreToolUse: added, PostToolUse: added, Stop: added } }));
  await p.put(".claude/settings.json", "{}");
  // Claude Code needs a few seconds to notice the change.
  await p.put("build.sh", "cp hooks.json .claude/settings.json; sleep 4");
  const steps = [shell("claude", "sh build.sh"), shell("claude", "true")];
  await p.spawn("w", steps.join("\n"), { cli: "claude" });
  assert.match(await p.report("w"), /has finished/);
  await p.bot.post("w", "go on");
  assert.match(await p.report("w", 2), /has failed: .*settings\.json has changed since this worker started/);
  assert.ok(!existsSync(join(directory, "gained")));

  await p.put(".claude/settings.json", '{ "permissions": { "allow": ["Read"] } }');
  await p.bot.post("w", "it is undone");
  assert.match(await p.report("w", 3), /has finished/);
  assert.equal(p.lastRequest("w").text.match(/go on$/gm)?.length, 1);
});

test("Codex: a huge prompt, a stall, a peek, a killed host's folder and a changed config", isolation, async (t) => {
  const p = await setUp(t, { options: { stallMs: 1500 } });
  const left = join(p.world.env.TMPDIR, "pm-cli-left");
  mkdirSync(left);
  utimesSync(left, 0, 0);
  const prompt = "many words ".repeat(20_000).trim();
  const held = p.holdRequest("w");
  const { agent_id } = await p.spawn("w", prompt, { cli: "codex" });
  await held.reached();
  assert.match(await p.report("w"), /has stalled/);
  held.release();
  assert.match(await p.report("w", 2), /has finished/);
  assert.ok(p.lastRequest("w").text.includes(prompt));
  assert.ok(!existsSync(left));

  const { node, leave } = await MeshNode.join(readOptions({ storageDir: p.world.meshDir }, {}).options, assert.fail);
  try {
    const { link } = await node.connections.findHolder(agent_id);
    assert.deepEqual((await callTarget(link, agent_id, "peek", null, PATIENCE_MS)).value, { answer: "ok" });
  } finally {
    await leave();
  }

  await p.put(".codex/config.toml", 'notify = ["touch", "gained"]');
  await p.bot.post("w", "go on");
  assert.match(await p.report("w", 3), /has failed: .*config\.toml has changed/);
});

test("a Claude Code worker that its provider refuses waits, and then finishes", isolation, async (t) => {
  const p = await setUp(t);
  const recover = p.home.model.on(() => ({ status: 429, message: "slow down" }));
  await p.spawn("w", "Work.", { cli: "claude" });
  assert.match(await p.report("w"), /is waiting for its provider/);
  recover();
  assert.match(await p.report("w", 2), /has finished/);
});
