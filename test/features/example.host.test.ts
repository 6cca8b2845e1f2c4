/** examples/feature.ts, added to a copy of the product as its first comment says. No host is changed. */
import assert from "node:assert/strict";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { pathToFileURL } from "node:url";
import { homeEnv, ROOT } from "../support/cli.js";
import { VERSION } from "../support/host.js";
import { mcp } from "../support/mcp.js";
import { scratch } from "../support/scratch.js";
import { World } from "../support/world.js";
import { compile, copyProduct, editFeatureList } from "./product-copy.js";

const REFUSAL = /spec\.txt is frozen\. Ask the user to run \/unfreeze\./;

let world: World;
let copy: string;

before(async () => {
  world = await World.create();
  copy = join(world.root, "product");
  copyProduct(copy);
  cpSync(join(ROOT, "examples/feature.ts"), join(copy, "src/features/freeze/index.ts"));
  editFeatureList(
    copy,
    (text) => `import { freeze } from "./freeze/index.js";\n${text.replace(/^];/m, "  freeze,\n];")}`,
  );
  await compile(copy);
});
after(() => world.close());

test(`the example's tool, check and command work in OpenCode ${VERSION}`, async () => {
  const host = await world.host("project", { plugin: pathToFileURL(copy).href });
  const session = await host.createSession();
  const read = (name: string) => readFileSync(join(host.directory, name), "utf8");
  const write = (name: string, content: string) =>
    host.callTool(session, "write", { [VERSION === 1 ? "filePath" : "path"]: join(host.directory, name), content });
  await write("spec.txt", "first");

  assert.equal(await host.callTool(session, "freeze_files", { paths: ["spec.txt"] }), "Frozen: spec.txt.");
  assert.match(await write("spec.txt", "second"), REFUSAL);
  await write("other.txt", "free");
  assert.deepEqual([read("spec.txt"), read("other.txt")], ["first", "free"]);

  assert.match(await host.command(session, "unfreeze", "spec.txt"), /Unfrozen: spec\.txt\./);
  await write("spec.txt", "third");
  assert.equal(read("spec.txt"), "third");
});

test("over MCP the example's command is a prompt, and its check stops a write by one of our tools", async (t) => {
  const home = scratch(t);
  const command = [process.execPath, join(copy, "dist/cli.js"), "mcp"];
  const { client, call } = await mcp(t, homeEnv(home), { command, args: ["--toolsets", "jobs"] });
  const file = join(home, "spec.txt");
  const write = () => call("Run", { command: "echo", args: ["second"], output_path: "spec.txt" });
  writeFileSync(file, "first");

  assert.equal(await call("freeze_files", { paths: ["spec.txt"] }), "Frozen: spec.txt.");
  assert.match(await write(), REFUSAL);
  assert.equal(readFileSync(file, "utf8"), "first");

  assert.ok((await client.listPrompts()).prompts.some(({ name }) => name === "unfreeze"));
  const { messages } = await client.getPrompt({ name: "unfreeze", arguments: { words: "spec.txt" } });
  assert.deepEqual(messages[0].content, { type: "text", text: "Unfrozen: spec.txt." });
  await write();
  assert.equal(readFileSync(file, "utf8"), "second\n");
});
