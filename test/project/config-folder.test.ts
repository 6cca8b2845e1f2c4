import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { mkdir, readFile, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { scratch, until } from "../support/scratch.js";
import { standIn } from "../support/tools.js";

const LEFT_BEHIND = {
  "a link to a copy that has moved": async (folder) => {
    await symlink("/nowhere", join(folder, "node_modules/@opencode-ai/plugin"));
    await writeFile(join(folder, "package.json"), "{}");
  },
  "a first write that was killed": async () => {},
};

for (const [what, leave] of Object.entries(LEFT_BEHIND)) {
  test(`the SDK in .opencode is mended after ${what}`, async (t) => {
    const directory = scratch(t);
    const folder = join(directory, ".opencode");
    await mkdir(join(folder, "node_modules/@opencode-ai"), { recursive: true });
    await leave(folder);
    const host = await standIn({ directory, options: { storageDir: join(directory, "mesh") } });
    t.after(host.close);
    await host.call("taskTodos", { action: "create", todos: [{ content: "One", priority: null }] });
    const manifest = await readFile(join(folder, "node_modules/@opencode-ai/plugin/package.json"), "utf8");
    assert.equal(JSON.parse(manifest).name, "@opencode-ai/plugin");
    assert.equal((await host.call("taskTodos", { action: "list" })).todos[0].priority, "medium");
  });
}

test("a link to the SDK that leads nowhere is mended at start, before any state is written", async (t) => {
  const directory = scratch(t);
  const link = join(directory, ".opencode/node_modules/@opencode-ai/plugin");
  await mkdir(join(link, ".."), { recursive: true });
  await symlink("/nowhere", link);
  const host = await standIn({ directory, options: { storageDir: join(directory, "mesh") } });
  t.after(host.close);
  await until(() => existsSync(join(link, "dist/tool.js")), "the link to be mended");
});
