/** Downloads the named programs of programs.json. `opencode` means the version that the demos and tests will start. */
import { fetchProgram } from "./programs.mjs";
import { exitOnDownloadError } from "./run-npm.mjs";

const OPENCODE = process.env.PEERMESH_TEST_OPENCODE === "2" ? "opencode2" : "opencode1";

for (const name of process.argv.slice(2)) {
  await fetchProgram(name === "opencode" ? OPENCODE : name).catch(exitOnDownloadError);
}
