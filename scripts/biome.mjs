/** Runs Biome with the given arguments, and downloads it first if needed. */
import { spawnSync } from "node:child_process";
import { fetchProgram } from "./programs.mjs";
import { exitOnDownloadError } from "./run-npm.mjs";

const biome = await fetchProgram("biome").catch(exitOnDownloadError);
const { status, error } = spawnSync(biome, process.argv.slice(2), { stdio: "inherit" });
if (error) throw error;
process.exitCode = status ?? 1;
