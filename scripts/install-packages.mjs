/** Installs the packages of package-lock.json, unless they are there already. */
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { exitOnDownloadError, runNpm } from "./run-npm.mjs";

const ROOT = fileURLToPath(new URL("..", import.meta.url));

if (spawnSync("npm", ["ls", "--depth=0", "--include=dev"], { cwd: ROOT, stdio: "ignore" }).status !== 0) {
  const { packages } = JSON.parse(readFileSync(join(ROOT, "package-lock.json"), "utf8"));
  // Most optional packages are for other platforms.
  const paths = Object.keys(packages).filter((path) => path && !packages[path].optional);
  const measure = () => paths.filter((path) => existsSync(join(ROOT, path, "package.json"))).length / paths.length;
  const what = "the npm packages that build peermesh";
  console.error(`Downloading ${what}: about 40 MB, 190 MB on disk.`);
  // On SIGTERM, npm undoes what it has installed.
  const options = { what, folder: ROOT, measure, stopSignal: "SIGTERM" };
  await runNpm(["install", "--no-save", "--include=dev"], options).catch(exitOnDownloadError);
}
