import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { ROOT } from "../support/cli.js";
import { agent } from "../support/mesh.js";
import { World } from "../support/world.js";

test("OpenCode reads a config that names our JSON Schema, and leaves it as it is", async (t) => {
  const world = await World.create(t);
  const directory = await world.project("backend");
  const path = join(directory, "opencode.json");
  const text = JSON.stringify({ $schema: `${ROOT}opencode.schema.json`, plugin: [[ROOT, { name: "api" }]] });
  await writeFile(path, text);
  const { name } = await agent(await world.host("backend", { directory, plugin: false }));
  assert.deepEqual([name, await readFile(path, "utf8")], ["api", text]);
});
