import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { generateFiles } from "../../scripts/docs/generate.js";
import { homeEnv, ROOT } from "../support/cli.js";
import { mcp } from "../support/mcp.js";
import { scratch } from "../support/scratch.js";

const read = (path: string) => readFileSync(ROOT + path, "utf8");

test("the generated pages and the JSON Schema match the product", async () => {
  const stale = [...(await generateFiles())].flatMap(([path, text]) => (read(path) === text ? [] : path));
  assert.deepEqual(stale, [], `Out of date: ${stale.join(", ")}. Run: npm run docs`);
});

test("the page of tools has each tool that the MCP server offers", async (t) => {
  const { tools } = await mcp(t, homeEnv(scratch(t)), { args: ["--toolsets", "all"] });
  const page = read("docs/reference/tools.md");
  const missing = [...tools.map(({ name }) => name), "pwsh", "spawn_agent"].filter(
    (name) => !page.includes(`### \`${name}\``),
  );
  assert.deepEqual(missing, []);
});
