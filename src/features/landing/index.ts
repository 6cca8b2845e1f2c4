import { addCliCommand } from "../../api/cli-command.js";
import { JSON_HELP, loadOnUse } from "../../api/cli-output.js";
import type { Feature } from "../../api/feature.js";

/** Brings workers' branches into the user's branch, tested, one at a time. */
export const landing: Feature = {
  toolset: "team",
  async start(env) {
    const [{ createTools }, { observeEdits }] = await Promise.all([
      import("./tools.js"),
      import("./conflicts/hooks.js"),
    ]);
    return { tools: createTools(env), ...(env.editors && observeEdits(env, env.editors)) };
  },
  addCliCommands(program, host) {
    addCliCommand(program, {
      name: "land",
      group: "work",
      description: "merge a worker's or any branch into its target, if the check passes on the merge",
      example: 'peermesh land login --check "npm test"',
    })
      .argument("<worker|branch>")
      .option(
        "--into <branch>",
        "the target branch (default: the worker's starting branch, or the one checked out here)",
      )
      .option("--check <command>", 'the check, if not the option landCheck or the project\'s test command; "" for none')
      .option("--json", JSON_HELP)
      .action(loadOnUse(async () => (await import("./cli.js")).runLand.bind(undefined, host)));
    addCliCommand(program, {
      name: "worktrees",
      group: "work",
      description: "list the workers' worktrees, and whether their work has landed",
      example: "peermesh worktrees --prune",
    })
      .option("--prune", "remove those whose work has all landed, with their branches and workers")
      .option("--json", JSON_HELP)
      .action(loadOnUse(async () => (await import("./worktrees-cli.js")).runWorktrees.bind(undefined, host)));
  },
};
