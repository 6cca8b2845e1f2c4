/** Where other agents keep their user's settings, and what ours look like there. */
import { homedir } from "node:os";
import { join, resolve } from "node:path";

export const AGENT_CLIS = ["claude", "codex", "gemini"] as const;
export type AgentCli = (typeof AGENT_CLIS)[number];

/** Longer than the longest `wait_seconds`. */
const CALL_SECONDS = 660;

export interface Layout {
  agent: AgentCli;
  title: string;
  serverFile: string;
  /** Besides the command and its arguments. A value that the user has set stays. */
  serverFields: object;
  hooksFile: string;
  note?: string;
}

export function describeLayout(agent: AgentCli): Layout {
  const { CLAUDE_CONFIG_DIR, CODEX_HOME, GEMINI_CLI_HOME } = process.env;
  if (agent === "claude") {
    return {
      agent,
      title: "Claude Code",
      serverFile: resolve(CLAUDE_CONFIG_DIR || homedir(), ".claude.json"),
      serverFields: { type: "stdio" },
      hooksFile: resolve(CLAUDE_CONFIG_DIR || join(homedir(), ".claude"), "settings.json"),
    };
  }
  if (agent === "codex") {
    const folder = resolve(CODEX_HOME || join(homedir(), ".codex"));
    return {
      agent,
      title: "Codex CLI",
      serverFile: join(folder, "config.toml"),
      // Codex passes a server only the variables that it is told to.
      serverFields: {
        env_vars: [
          "PEERMESH_DIR",
          "PEERMESH_NAME",
          "XDG_DATA_HOME",
          "PEERMESH_NATS_URL",
          "PEERMESH_NATS_CREDS",
          "PEERMESH_MACHINE",
          "PEERMESH_TRUST",
        ],
        tool_timeout_sec: CALL_SECONDS,
      },
      hooksFile: join(folder, "hooks.json"),
      note: "Codex skips new hooks until you trust them with /hooks.",
    };
  }
  const file = resolve(GEMINI_CLI_HOME || homedir(), ".gemini", "settings.json");
  return {
    agent,
    title: "Gemini CLI",
    serverFile: file,
    serverFields: { timeout: CALL_SECONDS * 1000 },
    hooksFile: file,
  };
}
