import { addCliCommand } from "../../api/cli-command.js";
import { JSON_HELP, loadOnUse } from "../../api/cli-output.js";
import type { Feature } from "../../api/feature.js";

/** Lets the user end the turns of some sessions, or of a whole project. */
export const stop: Feature = {
  start({ sessions }) {
    if (!sessions) return {};
    return {
      commands: [
        {
          name: "peers-stop",
          description: "Stop sessions: <name>... | --all | --resume",
          run: async (words) => (await import("./command.js")).runStopCommand(words, sessions),
        },
      ],
    };
  },
  addCliCommands(program) {
    addCliCommand(program, {
      name: "stop",
      group: "watch",
      description: "end the turns and jobs of sessions, and say for each whether it has stopped",
      example: "peermesh stop --all",
    })
      .argument("[names...]", "names, directory names or ids")
      .option("--all", "every session of this project; mail wakes none until your next prompt in it")
      .option("--resume", "let mail wake this project's sessions again")
      .option("--json", JSON_HELP)
      .action(loadOnUse(async () => (await import("./cli.js")).runStop));
  },
};
