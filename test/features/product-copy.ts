/** A throw-away copy of the product, for tests that add a feature or delete one. */
import assert from "node:assert/strict";
import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { homeEnv, launch, ROOT } from "../support/cli.js";

export function copyProduct(copy: string): void {
  for (const name of ["src", "scripts", "package.json", "tsconfig.json"])
    cpSync(join(ROOT, name), join(copy, name), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));
}

export function editFeatureList(copy: string, edit: (text: string) => string): void {
  const file = join(copy, "src/features/index.ts");
  writeFileSync(file, edit(readFileSync(file, "utf8")));
}

/** Fails on any type error. */
export async function compile(copy: string): Promise<void> {
  for (const command of [[join(ROOT, "node_modules/.bin/tsc")], [process.execPath, "scripts/build.mjs"]]) {
    const { code, stdout, stderr } = await launch(command, homeEnv(copy)).done;
    assert.equal(code, 0, stdout + stderr);
  }
}
