/** `npm run docs` */
import { writeFileSync } from "node:fs";
import { resolveOwnFile } from "../../src/util/own-package.js";
import { generateFiles } from "./generate.js";

for (const [path, text] of await generateFiles()) {
  writeFileSync(resolveOwnFile(path), text);
  console.log(`Wrote ${path}`);
}
