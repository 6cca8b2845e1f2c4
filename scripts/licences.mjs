import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";

async function describePackage(folder) {
  const { name, version, license } = JSON.parse(await readFile(join(folder, "package.json"), "utf8"));
  const files = (await readdir(folder)).filter((file) => /^(licen[cs]e|notice|copying)/i.test(file));
  const texts = await Promise.all(files.map((file) => readFile(join(folder, file), "utf8")));
  return [`${name} ${version} (${license})`, ...texts.map((text) => text.trim())].join("\n\n");
}

/** The name, version and licence text of each package that one of these files belongs to. */
export async function listLicences(files) {
  const folders = new Set(files.flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []));
  const packages = new Set(await Promise.all([...folders].map(describePackage)));
  return `${["This folder includes code from these packages.", ...[...packages].sort()].join(`\n\n${"-".repeat(80)}\n\n`)}\n`;
}
