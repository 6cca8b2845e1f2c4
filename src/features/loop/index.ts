import { addCliCommand } from "../../api/cli-command.js";
import { JSON_HELP, loadOnUse } from "../../api/cli-output.js";
import type { Feature } from "../../api/feature.js";

/** Grants a coding task success only on evidence: an edit boundary, findings, and commands that must pass. */
export const loop: Feature = {
  toolset: "loop",
  async start(env) {
    const [{ createTools }, { observeWork }] = await Promise.all([import("./tools.js"), import("./hooks.js")]);
    return { tools: createTools(env.sessions !== undefined), ...(env.sessions && observeWork(env, env.sessions)) };
  },
  addCliCommands(program) {
    const traces = addCliCommand(program, {
      name: "loop",
      group: "work",
      description: "work on a trace of the edit loop",
      example: "peermesh loop verify fix-login-timeout",
    });
    addCliCommand(traces, {
      name: "verify",
      group: "work",
      description: "run a trace's required commands, and record their exit codes",
      example: "peermesh loop verify fix-login-timeout",
    })
      .argument("<traceId>", "the id that start_loop returned")
      .option("--repo <dir>", "the repository, if not this one")
      .option("--timeout <seconds>", "the time limit for each command")
      .option("--json", JSON_HELP)
      .action(loadOnUse(async () => (await import("./cli.js")).verify));
    addCliCommand(program, {
      name: "orchestrate",
      group: "work",
      description: "have an agent do a task, and repair its work until the loop's checks pass",
      example: 'peermesh orchestrate "Fix the login timeout" --max-loops 2',
    })
      .argument("<task>", "what is to be done")
      .option("--executor <name>", "the agent that does it", "opencode")
      .option("--max-loops <count>", "the most rounds of work", "3")
      .option("--repo <dir>", "the repository, if not this one")
      .option("--model <model>", "as provider/model")
      .action(loadOnUse(async () => (await import("./orchestrate/command.js")).orchestrate));
  },
};
