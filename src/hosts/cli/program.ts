import { createRequire } from "node:module";
import { Argument, Command, CommanderError } from "commander";
import { AGENT_CLIS } from "../../api/agent-programs.js";
import { JSON_HELP, loadOnUse, UsageError, warn } from "../../api/cli-output.js";
import type { CliHost, Feature } from "../../api/feature.js";
import { errorCode, errorText, ignore } from "../../util/errors.js";
import { resolveOwnFile } from "../../util/own-package.js";

const AGENT = new Argument("[agent]", "leave out for OpenCode").choices(AGENT_CLIS);

const HOST: CliHost = {
  readPluginOptions: async (directory) => (await import("./plugin-options.js")).readPluginOptions(directory),
};

function buildProgram(features: readonly Feature[]): Command {
  const { version } = createRequire(import.meta.url)(resolveOwnFile("package.json")) as { version: string };
  const root = new Command("peermesh")
    .description("Messages between OpenCode sessions, scripts and you. PEERMESH_DIR names the storage folder.")
    .version(version)
    .showHelpAfterError("Add --help for the usage. Put -- before a text that starts with a dash.")
    .exitOverride();
  for (const feature of features) feature.addCliCommands?.(root, HOST);
  root
    .command("mcp")
    .description("serve the tools to another agent over MCP on standard input and output")
    .option("--name <name>", "its name as a peer")
    .option("--toolsets <list>", 'separated by commas, or "all"', "mesh,state,team,loop")
    .option("--project-files-only", "attach no file that is outside this folder or that git ignores")
    .action(loadOnUse(async () => (await import("../mcp/server.js")).serve.bind(undefined, version, features, HOST)));
  root
    .command("hook")
    .description("hand waiting mail to Claude Code, Codex CLI or Gemini CLI, which run this as a hook")
    .option("--wait", "wait for mail, then wake an idle Claude Code")
    .action(loadOnUse(async () => (await import("../mcp/hook/command.js")).hook));
  root
    .command("install")
    .description("add this copy to OpenCode's global server and TUI config, or to another agent's settings")
    .addArgument(AGENT)
    .action(loadOnUse(async () => (await import("./install/index.js")).install.bind(undefined, features)));
  root
    .command("uninstall")
    .description("take peermesh out of OpenCode's global config, or another agent's settings; stored messages stay")
    .addArgument(AGENT)
    .action(loadOnUse(async () => (await import("./install/index.js")).uninstall));
  root
    .command("nats-setup")
    .description("make the streams of these machines on the server in PEERMESH_NATS_URL, as its administrator")
    .argument("<machines...>")
    .action(loadOnUse(async () => (await import("./nats.js")).natsSetup));
  root
    .command("doctor")
    .description("check config, OpenCode's version, other agents, folders, locks and peers, and say what to fix")
    .option("--json", JSON_HELP)
    .action(loadOnUse(async () => (await import("./doctor/index.js")).doctor.bind(undefined, features)));
  return root;
}

/** Sets the exit status: 1 for a failure, 2 for wrong usage. */
export async function main(argv: readonly string[], features: readonly Feature[]): Promise<void> {
  process.stdout.on("error", ignore("print rejects with the same error"));
  try {
    await buildProgram(features).parseAsync(argv);
  } catch (error) {
    if (errorCode(error) === "EPIPE") return;
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? 0 : 2;
      return;
    }
    warn(`error: ${errorText(error)}`);
    process.exitCode = error instanceof UsageError ? 2 : 1;
  }
}
