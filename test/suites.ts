/** Which test file runs on which host, and in which suite. Patterns are relative to test/. */
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import picomatch from "picomatch";

/** A value of PEERMESH_TEST_OPENCODE, or "none" for a file that is not a *.host.test.ts. */
type HostName = "none" | "fake" | "1" | "2";

export interface Run {
  file: string;
  host: HostName;
  suite: "quick" | "rest";
}

/** Files that are slow by nature, roughly the slowest first. They are never in the quick suite, and start first. */
const SLOW = [
  "features/loop/layouts.test.ts",
  "features/removal.test.ts",
  "hosts/build.test.ts",
  "docs/{team-installed.host,team.host,two-sessions.host,other-agents,watch,scripts,machines}.test.ts",
  "**/agents/*.test.ts",
  "sim/mutations.test.ts",
  "hosts/opencode/v2/*.test.ts",
  "hosts/cli/{package,global-install,install,install-paths,doctor,macos,containers}.test.ts",
  "compat/installed.test.ts",
  "hosts/opencode/floor.test.ts",
  "{demo,fetch-programs}.test.ts",
  "storage/lock.test.ts",
  "proof/kills{,-landing}.test.ts",
  "features/landing/{statuses,checkout,check,conflicts}.test.ts",
  "features/state/{commits,processes,board-race}.test.ts",
  "features/jobs/tools.test.ts",
  "mesh/nats/{faults,setups,permissions,files}.test.ts",
  "features/loop/{findings,core-findings,requests,contract-commands,mcp}.test.ts",
  "features/fetch/fetch.test.ts",
];

const MAIN_PATHS = ["hosts/contract.host.test.ts", "hosts/opencode/tui/held.host.test.ts"];

/**
 * The quick suite. The rest is every other file without a host, and every other *.host.test.ts on OpenCode 1 and 2.
 * The fake runs only the files that are listed for it here.
 */
const QUICK: Record<HostName, string[]> = {
  none: ["**/*.test.ts"],
  fake: [
    "hosts/contract.host.test.ts",
    "hosts/{upgrade,write-notes}.host.test.ts",
    "hosts/opencode/{options,status}.host.test.ts",
    "sessions/{archive,compaction,data,delivery,name-and-id}.host.test.ts",
    "features/{messaging,monitor,reservations,skills,state}/*.host.test.ts",
    "features/workers/{workers,setups,worktree,auto-land,land-work,life,unattended}.host.test.ts",
    "features/stop/stop.host.test.ts",
    "features/plan/{plan,reading,restart}.host.test.ts",
    "features/landing/conflicts.host.test.ts",
    "features/jobs/{jobs,subagents}.host.test.ts",
    "features/loop/{loop,peers}.host.test.ts",
  ],
  1: MAIN_PATHS,
  2: MAIN_PATHS,
};

export const TEST_FOLDER = fileURLToPath(new URL(".", import.meta.url));

const findPattern = (patterns: string[], file: string) => patterns.findIndex((one) => picomatch.isMatch(file, one));

function listFileRuns(file: string): Run[] {
  const hosts: HostName[] = file.endsWith(".host.test.ts") ? ["1", "2", "fake"] : ["none"];
  return hosts.flatMap((host): Run[] => {
    if (findPattern(QUICK[host], file) >= 0 && findPattern(SLOW, file) < 0) return [{ file, host, suite: "quick" }];
    return host === "fake" ? [] : [{ file, host, suite: "rest" }];
  });
}

/** A lower rank starts earlier: the slow files, then terminals, then the other runs on real hosts, then the others. */
function rank({ file, host }: Run) {
  const slow = findPattern(SLOW, file);
  if (slow >= 0) return slow - SLOW.length;
  if (host === "1" || host === "2") return /tui\/|terminal/.test(file) ? 0 : 1;
  return 2;
}

/** Every run of every *.test.ts, the longest first. Within a rank, a larger file is taken to be longer. */
export function listRuns(): Run[] {
  const size = ({ file }: Run) => statSync(join(TEST_FOLDER, file)).size;
  return (readdirSync(TEST_FOLDER, { recursive: true }) as string[])
    .filter((file) => file.endsWith(".test.ts"))
    .flatMap(listFileRuns)
    .sort((a, b) => rank(a) - rank(b) || size(b) - size(a));
}
