import { createRequire } from "node:module";
import { Argument, Command, CommanderError, Help } from "commander";
import { AGENT_CLIS } from "../../api/agent-programs.js";
import { addCliCommand, CLI_GROUPS } from "../../api/cli-command.js";
import { JSON_HELP, loadOnUse, UsageError, warn } from "../../api/cli-output.js";
import type { CliHost, Feature } from "../../api/feature.js";
import { errorCode, errorText, ignore } from "../../util/errors.js";
import { resolveOwnFile } from "../../util/own-package.js";

const AGENT = new Argument("[agent]", "leave out for OpenCode").choices(AGENT_CLIS);

const HOST: CliHost = {
  readPluginOptions: async (directory) => (await import("./plugin-options.js")).readPluginOptions(directory),
};

/** Commander would show the groups in the order in which the features add their commands. */
const groupInOrder: Help["groupItems"] = (all, visible, getGroup) => {
  const groups = new Help().groupItems(all, visible, getGroup);
  const ours = Object.values(CLI_GROUPS).filter((heading) => groups.has(heading));
  return new Map([...ours, ...groups.keys()].map((heading) => [heading, groups.get(heading) ?? []]));
};

export function buildProgram(features: readonly Feature[]): Command {
  const { version } = createRequire(import.meta.url)(resolveOwnFile("package.json")) as { version: string };
  const root = new Command("peermesh")
    .description("Messages between OpenCode sessions, scripts and you. PEERMESH_DIR names the storage folder.")
    .version(version)
    .configureHelp({ groupItems: groupInOrder, subcommandTerm: (command) => command.name() })
    .showHelpAfterError("Add --help for the usage. Put -- before a text that starts with a dash.")
    .exitOverride();
  for (const feature of features) feature.addCliCommands?.(root, HOST);
  addCliCommand(root, {
    name: "mcp",
    group: "agents",
    description: "serve the tools to another agent over MCP on standard input and output",
    example: "peermesh mcp --name reviewer --toolsets mesh,state",
  })
    .option("--name <name>", "its name as a peer")
    .option("--toolsets <list>", 'separated by commas, or "all"', "mesh,state,team,loop")
    .option("--project-files-only", "attach no file that is outside this folder or that git ignores")
    .action(loadOnUse(async () => (await import("../mcp/server.js")).serve.bind(undefined, version, features, HOST)));
  addCliCommand(root, {
    name: "hook",
    group: "agents",
    description: "hand waiting mail to Claude Code, Codex CLI or Gemini CLI, which run this as a hook",
    example: "peermesh hook --wait",
  })
    .option("--wait", "wait for mail, then wake an idle Claude Code")
    .action(loadOnUse(async () => (await import("../mcp/hook/command.js")).hook));
  addCliCommand(root, {
    name: "install",
    group: "setup",
    description: "add peermesh to OpenCode's global config, or to another agent's settings",
    example: "peermesh install claude",
  })
    .addArgument(AGENT)
    .action(loadOnUse(async () => (await import("./install/index.js")).install.bind(undefined, features)));
  addCliCommand(root, {
    name: "uninstall",
    group: "setup",
    description: "take peermesh out of OpenCode's global config, or another agent's settings; stored messages stay",
    example: "peermesh uninstall claude",
  })
    .addArgument(AGENT)
    .action(loadOnUse(async () => (await import("./install/index.js")).uninstall));
  addCliCommand(root, {
    name: "nats-setup",
    group: "agents",
    description: "make the streams of these machines on the server in PEERMESH_NATS_URL, as its administrator",
    example: "peermesh nats-setup laptop buildbox",
  })
    .argument("<machines...>")
    .action(loadOnUse(async () => (await import("./nats.js")).natsSetup));
  addCliCommand(root, {
    name: "doctor",
    group: "setup",
    description: "check config, OpenCode's version, other agents, folders, locks and peers, and say what to fix",
    example: "peermesh doctor --fix",
  })
    .option("--fix", "fix what is safe to fix, and check again")
    .option("--json", JSON_HELP)
    .action(loadOnUse(async () => (await import("./doctor/index.js")).doctor.bind(undefined, features)));
  // Last, so that no subcommand inherits this example.
  return root
    .commandsGroup("Get help:")
    .helpCommand("help [command]", "show a command's arguments and flags\n$ peermesh help send");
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
