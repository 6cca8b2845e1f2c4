/** The other agents that peermesh works with, each by the name of its program. */
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { WORKER_CLIS } from "../sessions/child-sessions.js";

export const AGENT_CLIS = WORKER_CLIS;
export type AgentCli = (typeof AGENT_CLIS)[number];

/** `oldest` starts the minor line of the release that the tests run. */
export const AGENT_PROGRAMS: Record<AgentCli, { title: string; npmName: string; oldest: string }> = {
  claude: { title: "Claude Code", npmName: "@anthropic-ai/claude-code", oldest: "2.1.0" },
  codex: { title: "Codex CLI", npmName: "@openai/codex", oldest: "0.177.0" },
  gemini: { title: "Gemini CLI", npmName: "@google/gemini-cli", oldest: "0.72.0" },
};

/** The folder of the user's settings. */
export function findAgentFolder(cli: AgentCli): string {
  const { CLAUDE_CONFIG_DIR, CODEX_HOME, GEMINI_CLI_HOME } = process.env;
  if (cli === "gemini") return resolve(GEMINI_CLI_HOME || homedir(), ".gemini");
  return resolve((cli === "claude" ? CLAUDE_CONFIG_DIR : CODEX_HOME) || join(homedir(), `.${cli}`));
}
