/** A small project whose one test fails until `add` adds. */
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { VERSION } from "./host.js";
import { call } from "./model.js";
import type { World } from "./world.js";

export const source = (sum: string) => `export const add = (a, b) => ${sum};\n`;
export const writeCall = (path: string, content: string) =>
  call("write", { [VERSION === 1 ? "filePath" : "path"]: path, content });

export async function sumProject(world: World, name: string, sum = "a - b") {
  const directory = await world.project(name);
  const files = {
    "package.json": JSON.stringify({ name, type: "module", scripts: { test: "node test/add.test.js" } }),
    ".npmrc": "update-notifier=false\n",
    "src/add.js": source(sum),
    "test/add.test.js": `import assert from "node:assert";\nimport { add } from "../src/add.js";\nassert.equal(add(2, 3), 5, "the sum is off");\n`,
    "vendor/lib.js": "// theirs\n",
  };
  for (const [path, text] of Object.entries(files)) {
    await mkdir(dirname(join(directory, path)), { recursive: true });
    await writeFile(join(directory, path), text);
  }
  await world.git(directory, "add", ".");
  await world.git(directory, "commit", "--quiet", "--message", "Add numbers");
  return directory;
}
