import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { put, skillHost } from "./skill-setup.js";

test("a skill's instructions come whole, and each script is whole or left out by name", async (t) => {
  const { skills, load } = await skillHost(t);
  const script = 'echo "a b"\n'.repeat(730);
  for (const [name, size, count, whole] of [
    ["usual", 20_000, 5, 2],
    ["long", 46_000, 5, 0],
    ["many", 30_000, 200, 0],
  ] as const) {
    const instructions = "x".repeat(size);
    put(join(skills, name, "SKILL.md"), instructions);
    const names = Array.from({ length: count }, (_, n) => `s${100 + n}.sh`);
    for (const file of names) put(join(skills, name, "scripts", file), script);
    const { content, scripts, truncated } = await load(name, { loadScripts: true });
    assert.equal(content.length, size);
    assert.equal(truncated, undefined);
    assert.deepEqual(
      scripts.map((one) => one.name),
      names,
    );
    assert.deepEqual(
      scripts.flatMap((one) => one.content ?? []),
      Array(whole).fill(script),
    );
    if (count === 5) assert.match(scripts.at(-1).omitted, /Read the file/);
  }
});

test("a long list of agents loses detail and keeps every name", async (t) => {
  for (const count of [200, 1500]) {
    const names = Array.from({ length: count }, (_, n) => `agent-${1000 + n}`);
    const agent = Object.fromEntries(names.map((name) => [name, { description: "Reviews code. ".repeat(30) }]));
    const { call } = await skillHost(t, { agent });
    for (const includeDetails of [false, true]) {
      const { agents, truncated } = await call("listAgents", { includeDetails });
      assert.deepEqual(
        agents.map(({ name }) => name),
        names,
      );
      assert.match(truncated, /filter/);
      if (count === 200) assert.match(agents[199].description, /^Reviews code/);
    }
  }
});
