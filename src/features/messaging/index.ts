import { addCliCommand } from "../../api/cli-command.js";
import { JSON_HELP, loadOnUse } from "../../api/cli-output.js";
import type { Feature } from "../../api/feature.js";
import { POLICIES } from "../../mailbox/policy.js";

/** Listing peers and writing to them: for models, in the terminal and on the command line. */
export const messaging: Feature = {
  async start(env) {
    const [{ createTools }, { COMMANDS, terminalRequests }] = await Promise.all([
      import("./tools.js"),
      import("./commands.js"),
    ]);
    const tools = env.options.toolsets.includes("mesh") ? createTools(env) : [];
    return { tools, commands: env.sessions && COMMANDS, terminalRequests };
  },
  startTerminal: async (env) => (await import("./terminal.js")).startTerminal(env),
  addCliCommands(program) {
    addCliCommand(program, {
      name: "send",
      group: "messages",
      description: "send a message, and wait up to 2 s for its outcome",
      example: 'peermesh send backend "The build failed." --file build.log',
    })
      .argument("<to>", "a name, a directory name, an id, @project or @all")
      .argument("<text>", "the message, or - for standard input")
      .option("--as <name>", "the sender", "cli")
      .option("--id <id>", "your own message id, which makes a retry safe")
      .option("--reply-to <id>", "the message that this answers")
      .option("--file <path>", "attach a copy of a file; may be repeated", (path, earlier: string[] = []) => [
        ...earlier,
        path,
      ])
      .option("--wait <seconds>", "wait for the reply, and print it")
      .option("--no-wake", "start no turn in the recipient's session")
      .option("--json", JSON_HELP)
      .action(loadOnUse(async () => (await import("./cli.js")).send));
    addCliCommand(program, {
      name: "status",
      group: "messages",
      description: "show what became of a message",
      example: "peermesh status msg-4fT9xQ2b",
    })
      .argument("<id>", "its tracking id")
      .option("--as <name>", "the name that it was sent as", "cli")
      .option("--json", JSON_HELP)
      .action(loadOnUse(async () => (await import("./cli.js")).status));
    addCliCommand(program, {
      name: "listen",
      group: "messages",
      description: "print the mail for a name as it arrives",
      example: "peermesh listen --as ci --json",
    })
      .requiredOption("--as <name>", "the name to listen as")
      .addOption(program.createOption("--policy <policy>", "what happens to incoming mail").choices(POLICIES))
      .option("--json", "print one JSON object a line")
      .action(loadOnUse(async () => (await import("./cli.js")).listen));
    addCliCommand(program, {
      name: "inbox",
      group: "messages",
      description: "list, accept or drop the messages that are held for a name",
      example: "peermesh inbox --as ci accept all",
    })
      .addArgument(program.createArgument("[action]", "leave out to list them").choices(["accept", "drop"]))
      .argument("[id]", 'a message id, or "all"')
      .requiredOption("--as <name>", "whose inbox")
      .option("--json", JSON_HELP)
      .action(loadOnUse(async () => (await import("./cli.js")).inbox));
  },
};
