/** Writes programs.json. To move to another release of a program, change its version here and run this file. */
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";

const PLATFORMS = ["linux-x64", "linux-x64-musl", "linux-arm64", "linux-arm64-musl", "darwin-x64", "darwin-arm64"];

/** OpenCode's baseline build runs on every x64 processor. Its other build needs AVX2. */
const baseline = (platform) => platform.replace("x64", "x64-baseline");

/** The baseline build of OpenCode 2.2.5 for musl could not be had from npm. */
const nameOpenCode2 = (platform) => `@opencode/cli-${platform.endsWith("-musl") ? platform : baseline(platform)}`;

const PROGRAMS = {
  opencode1: ["OpenCode", "1.19.5", "bin/opencode", (platform) => `opencode-${baseline(platform)}`],
  opencode2: ["OpenCode", "2.2.5", "bin/opencode", nameOpenCode2],
  biome: ["Biome", "2.6.11", "biome", (platform) => `@biomejs/cli-${platform}`],
};

function measurePackage(name, version) {
  console.log(`Measuring ${name}@${version}`);
  const output = execFileSync("npm", ["pack", `${name}@${version}`, "--dry-run", "--json"], { encoding: "utf8" });
  const [{ size, unpackedSize, integrity }] = JSON.parse(output);
  return { name, size, unpackedSize, integrity };
}

const pins = Object.entries(PROGRAMS).map(([program, [title, version, file, nameFor]]) => {
  const packages = PLATFORMS.map((platform) => [platform, measurePackage(nameFor(platform), version)]);
  return [program, { title, version, file, packages: Object.fromEntries(packages) }];
});
writeFileSync(new URL("programs.json", import.meta.url), `${JSON.stringify(Object.fromEntries(pins), null, 2)}\n`);
