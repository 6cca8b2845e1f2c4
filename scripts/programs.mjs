/**
 * The large programs that the demos, the tests and the linter run. As devDependencies they would add over 1 GB to every
 * install, so each is downloaded when a command first needs it. programs.json pins one npm package for each platform.
 */
import { existsSync, readFileSync, statSync } from "node:fs";
import { chmod, mkdir, mkdtemp, rename, rm, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { DownloadError, runNpm } from "./run-npm.mjs";

const PROGRAMS = JSON.parse(readFileSync(new URL("programs.json", import.meta.url), "utf8"));
const CACHE = fileURLToPath(new URL("../node_modules/.cache/programs", import.meta.url));

const formatSize = (bytes) => `${Math.round(bytes / 1e6)} MB`;

function detectPlatform() {
  // Without this, the report looks up a host name for each open socket.
  process.report.excludeNetwork = true;
  const isMusl = process.platform === "linux" && !process.report.getReport().header.glibcVersionRuntime;
  return `${process.platform}-${process.arch}${isMusl ? "-musl" : ""}`;
}

let platform;

function findPin(program) {
  if (!Object.hasOwn(PROGRAMS, program)) {
    throw new DownloadError(`There is no program "${program}". Choose from ${Object.keys(PROGRAMS).join(", ")}.`);
  }
  const { title, version, file, packages } = PROGRAMS[program];
  platform ??= detectPlatform();
  const pin = packages[platform];
  if (!pin) throw new DownloadError(`${title} has no build for ${platform}. Use ${Object.keys(packages).join(", ")}.`);
  const path = join(CACHE, `${pin.name.replace("/", "+")}@${version}`, basename(file));
  return { ...pin, what: `${title} ${version}`, version, file, path };
}

/** Gives the path of a program that has been fetched. */
export function locateProgram(program) {
  const { what, path } = findPin(program);
  if (!existsSync(path)) throw new Error(`${what} is not downloaded. Run: node scripts/fetch.mjs ${program}`);
  return path;
}

/** With a lock file, npm checks the package's integrity. It also applies the user's registry, proxy and cache. */
async function writeProject(folder, { name, version, integrity }) {
  const manifest = { dependencies: { [name]: version } };
  const packages = { "": manifest, [`node_modules/${name}`]: { version, integrity } };
  await writeFile(join(folder, "package.json"), JSON.stringify(manifest));
  await writeFile(join(folder, "package-lock.json"), JSON.stringify({ lockfileVersion: 3, packages }));
}

/** Downloads a program unless it is there already, and gives its path. The file appears whole or not at all. */
export async function fetchProgram(program) {
  const pin = findPin(program);
  const { what, name, size, unpackedSize, file, path } = pin;
  if (existsSync(path)) return path;
  console.error(`Downloading ${what} (npm package ${name}): ${formatSize(size)}, ${formatSize(unpackedSize)} on disk.`);
  console.error(`It is kept in ${CACHE}, so this happens once.`);
  await mkdir(CACHE, { recursive: true });
  const folder = await mkdtemp(join(CACHE, "partial-"));
  try {
    await writeProject(folder, pin);
    // npm unpacks while it downloads, so the growing file shows the progress.
    const unpacked = join(folder, "node_modules", name, file);
    const measure = () => (statSync(unpacked, { throwIfNoEntry: false })?.size ?? 0) / unpackedSize;
    // npm would finish the download before it obeyed a gentler signal.
    await runNpm(["ci", "--prefer-offline"], { what, folder, measure, stopSignal: "SIGKILL" });
    await chmod(unpacked, 0o755);
    await mkdir(dirname(path), { recursive: true });
    await rename(unpacked, path);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
  return path;
}
