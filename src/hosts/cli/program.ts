import { createRequire } from "node:module";
import { Argument, Command, CommanderError, Option } from "commander";
import { UsageError, warn } from "../../api/cli-output.js";
import type { VerifyFlags } from "../../features/loop/cli.js";
import type { OrchestrateFlags } from "../../features/loop/orchestrate/command.js";
import * as mail from "../../features/messaging/cli.js";
import type { LogFlags } from "../../features/monitor/log.js";
import { POLICIES } from "../../mailbox/policy.js";
import { errorCode, errorText } from "../../util/errors.js";
import type { McpFlags } from "../mcp/server.js";
import { AGENT_CLIS, type AgentCli } from "./install/agent-clis.js";

const JSON_HELP = "print JSON";

function agentArgument(): Argument {
  return new Argument("[agent]", "leave out for OpenCode").choices(AGENT_CLIS);
}

function program(): Command {
  const { version } = createRequire(import.meta.url)("../../../package.json") as { version: string };
  const root = new Command("peermesh")
    .description("Messages between OpenCode sessions, scripts and you. PEERMESH_DIR names the storage folder.")
    .version(version)
    .showHelpAfterError("Add --help for the usage. Put -- before a text that starts with a dash.")
    .exitOverride();
  root
    .command("list")
    .description("list the peers that are online")
    .option("--all", "offline ones too")
    .option("--json", JSON_HELP)
    .action(mail.list);
  root
    .command("send")
    .description("send a message, and wait up to 2 s for its outcome")
    .argument("<to>", "a name, a directory name, an id, @project or @all")
    .argument("<text>", "the message, or - for standard input")
    .option("--as <name>", "the sender", "cli")
    .option("--id <id>", "your own message id, which makes a retry safe")
    .option("--reply-to <id>", "the message that this answers")
    .option("--wait <seconds>", "wait for the reply, and print it")
    .option("--no-wake", "start no turn in the recipient's session")
    .option("--json", JSON_HELP)
    .action(mail.send);
  root
    .command("status")
    .description("show what became of a message")
    .argument("<id>", "its tracking id")
    .option("--as <name>", "the name that it was sent as", "cli")
    .option("--json", JSON_HELP)
    .action(mail.status);
  root
    .command("listen")
    .description("print the mail for a name as it arrives")
    .requiredOption("--as <name>", "the name to listen as")
    .addOption(new Option("--policy <policy>", "who gets in").choices(POLICIES))
    .option("--json", "print one JSON object a line")
    .action(mail.listen);
  root
    .command("inbox")
    .description("list, accept or drop the messages that are held for a name")
    .addArgument(new Argument("[action]", "leave out to list them").choices(["accept", "drop"]))
    .argument("[id]", 'a message id, or "all"')
    .requiredOption("--as <name>", "whose inbox")
    .option("--json", JSON_HELP)
    .action(mail.inbox);
  root
    .command("log")
    .description("show the latest messages of all peers as threads, with their statuses")
    .option("--follow", "go on printing messages and changes of status")
    .option("--grep <text>", "only threads that hold this text, in any case")
    .option("--peer <name>", "only threads that this name or id takes part in")
    .option("--json", "print JSON; with --follow, one object a line")
    .action(async (flags: LogFlags) => (await import("../../features/monitor/log.js")).log(flags));
  root
    .command("watch")
    .description("show this project's peers, todos, reservations and mail as they change")
    .action(async () => (await import("../../features/monitor/watch.js")).watch());
  root
    .command("guard")
    .description("fail if a staged file is reserved by another session; for a pre-commit hook")
    .option("--install", "add it to this repository's pre-commit hook")
    .action(async (flags: { install?: boolean }) =>
      (await import("../../features/reservations/guard/check.js")).guard(flags),
    );
  root
    .command("mcp")
    .description("serve the tools to another agent over MCP on standard input and output")
    .option("--name <name>", "its name as a peer")
    .option("--toolsets <list>", 'separated by commas, or "all"', "mesh,state,team,loop")
    .action(async (flags: McpFlags) => (await import("../mcp/server.js")).serve(flags, version));
  root
    .command("hook")
    .description("hand waiting mail to Claude Code, Codex CLI or Gemini CLI, which run this as a hook")
    .option("--wait", "wait for mail, then wake an idle Claude Code")
    .action(async (flags: { wait?: boolean }) => (await import("../mcp/hook/command.js")).hook(flags));
  root
    .command("loop")
    .description("work on a trace of the edit loop")
    .command("verify")
    .description("run a trace's required commands, and record their exit codes")
    .argument("<traceId>", "as the loop's start gave it")
    .option("--repo <dir>", "the repository, if not this one")
    .option("--timeout <seconds>", "for each command")
    .option("--json", JSON_HELP)
    .action(async (traceId: string, flags: VerifyFlags) =>
      (await import("../../features/loop/cli.js")).verify(traceId, flags),
    );
  root
    .command("orchestrate")
    .description("have an agent do a task, and repair its work until the loop's checks pass")
    .argument("<task>", "what is to be done")
    .option("--executor <name>", "the agent that does it", "opencode")
    .option("--max-loops <count>", "the most rounds of work", "3")
    .option("--repo <dir>", "the repository, if not this one")
    .option("--model <model>", "as provider/model")
    .action(async (task: string, flags: OrchestrateFlags) =>
      (await import("../../features/loop/orchestrate/command.js")).orchestrate(task, flags),
    );
  root
    .command("install")
    .description("add this copy to OpenCode's global server and TUI config, or to another agent's settings")
    .addArgument(agentArgument())
    .action(async (agent?: AgentCli) =>
      agent ? (await import("./install/agent.js")).install(agent) : (await import("./install/opencode.js")).install(),
    );
  root
    .command("uninstall")
    .description("take peermesh out of OpenCode's global config, or another agent's settings; stored messages stay")
    .addArgument(agentArgument())
    .action(async (agent?: AgentCli) =>
      agent
        ? (await import("./install/agent.js")).uninstall(agent)
        : (await import("./install/opencode.js")).uninstall(),
    );
  root
    .command("nats-setup")
    .description("make the streams of these machines on the server in PEERMESH_NATS_URL, as its administrator")
    .argument("<machines...>")
    .action(async (machines: string[]) => (await import("./nats.js")).natsSetup(machines));
  root
    .command("doctor")
    .description("check config, OpenCode's version, folders, locks and peers, and say what to mend")
    .option("--json", JSON_HELP)
    .action(async (flags: { json?: boolean }) => (await import("./doctor/index.js")).doctor(flags));
  return root;
}

/** Sets the exit status: 1 for a failure, 2 for wrong usage. */
export async function main(argv: readonly string[]): Promise<void> {
  process.stdout.on("error", () => {});
  try {
    await program().parseAsync(argv);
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
