/**
 * Makes `npm install --global <git URL>` work. npm prepares a git dependency with a second `npm install` in a temporary
 * clone, and that one inherits `--global`. So it installs no compiler, and it replaces the package's new folder with a
 * link to the clone, which is about to be deleted. This script puts both right.
 *
 * package.json bundles one dependency for the same reason: npm then unpacks the others after this has run.
 */
import { execFileSync } from "node:child_process";
import { lstatSync, mkdirSync, realpathSync, unlinkSync } from "node:fs";
import { join } from "node:path";

const { npm_config_global, npm_config_global_prefix, npm_package_name, _PACOTE_NO_PREPARE_: inClone } = process.env;

if (inClone && npm_config_global === "true") {
  execFileSync("npm", ["ci", "--global=false", "--include=dev", "--ignore-scripts"], { stdio: "inherit" });
  const folder = join(npm_config_global_prefix, "lib", "node_modules", npm_package_name);
  if (lstatSync(folder, { throwIfNoEntry: false })?.isSymbolicLink() && realpathSync(folder) === process.cwd()) {
    unlinkSync(folder);
    mkdirSync(folder);
  }
}
