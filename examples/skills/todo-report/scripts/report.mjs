import { spawnSync } from "node:child_process";
import { parseArgs } from "node:util";

const { values } = parseArgs({ options: { tag: { type: "string", multiple: true, default: ["TODO", "FIXME"] } } });
const words = values.tag.flatMap((tag) => ["-e", tag]);
const { status, error } = spawnSync("git", ["grep", "--untracked", "-InwF", ...words], { stdio: "inherit" });
if (error) throw error;
// git grep exits with 1 when nothing matches.
if (status === 1) console.log("No notes found.");
else process.exitCode = status ?? 1;
