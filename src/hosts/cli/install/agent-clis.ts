/** Where other agents keep their user's settings, and what ours look like there. */
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { AGENT_PROGRAMS, type AgentCli, findAgentFolder } from "../../../api/agent-programs.js";

/** Longer than the longest `wait_seconds`. */
const CALL_SECONDS = 660;

export interface Layout {
  cli: AgentCli;
  title: string;
  serverFile: string;
  /** Besides the command and its arguments. A value that the user has set stays. */
  serverFields: object;
  hooksFile: string;
  approvalsFile: string;
  /** Where `install` notes what it added. */
  receiptFile: string;
}

export function describeLayout(cli: AgentCli): Layout {
  const folder = findAgentFolder(cli);
  const common = { cli, title: AGENT_PROGRAMS[cli].title, receiptFile: join(folder, "peermesh-install.json") };
  const settingsFile = join(folder, cli === "codex" ? "config.toml" : "settings.json");
  if (cli === "claude") {
    return {
      ...common,
      serverFile: resolve(process.env.CLAUDE_CONFIG_DIR || homedir(), ".claude.json"),
      serverFields: { type: "stdio" },
      hooksFile: settingsFile,
      approvalsFile: settingsFile,
    };
  }
  if (cli === "codex") {
    return {
      ...common,
      serverFile: settingsFile,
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
      approvalsFile: settingsFile,
    };
  }
  return {
    ...common,
    serverFile: settingsFile,
    // Gemini drops a variable whose name looks secret, unless the entry names it. Unset, it comes as empty text.
    serverFields: { timeout: CALL_SECONDS * 1000, env: { PEERMESH_NATS_CREDS: `\${PEERMESH_NATS_CREDS:-}` } },
    hooksFile: settingsFile,
    approvalsFile: join(folder, "policies", "peermesh.toml"),
  };
}
