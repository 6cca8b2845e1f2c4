/** Where the real Claude Code, Codex CLI and Gemini CLI are. `.ci/run` installs them; the package does not. */
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

export const CLIS = ["claude", "codex", "gemini"] as const;
export type Cli = (typeof CLIS)[number];

const CACHE = process.env.XDG_CACHE_HOME || join(homedir(), ".cache");
export const AGENTS_FOLDER = process.env.PEERMESH_TEST_AGENTS || join(CACHE, "peermesh-ci", "agents");

const PINNED: Record<string, string> = JSON.parse(
  readFileSync(new URL("../../../.ci/agents.json", import.meta.url), "utf8"),
).dependencies;

const inModules = (path: string) => join(AGENTS_FOLDER, "node_modules", path);

export const PROGRAMS: Record<Cli, string> = {
  claude: inModules(`@anthropic-ai/claude-code-linux-${process.arch}/claude`),
  codex: inModules("@openai/codex/bin/codex.js"),
  gemini: inModules("@google/gemini-cli/bundle/gemini.js"),
};

export function areInstalled() {
  return Object.entries(PINNED).every(([name, version]) => {
    const manifest = inModules(`${name}/package.json`);
    return existsSync(manifest) && JSON.parse(readFileSync(manifest, "utf8")).version === version;
  });
}
