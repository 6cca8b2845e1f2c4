import { addCliCommand } from "../../api/cli-command.js";
import { loadOnUse } from "../../api/cli-output.js";
import type { Feature } from "../../api/feature.js";

/** Lets a session reserve files, and stops other sessions' edits of them. */
export const reservations: Feature = {
  toolset: "team",
  async start(env) {
    const [{ reserveTool }, { observeEdits }] = await Promise.all([import("./tools.js"), import("./hooks.js")]);
    return { tools: [reserveTool], ...(env.editors && observeEdits(env, env.editors)) };
  },
  addCliCommands(program) {
    addCliCommand(program, {
      name: "guard",
      group: "work",
      description: "fail if a staged file is reserved by another session; for a pre-commit hook",
      example: "peermesh guard --install",
    })
      .option("--install", "add it to this repository's pre-commit hook")
      .action(loadOnUse(async () => (await import("./guard/check.js")).guard));
  },
};
