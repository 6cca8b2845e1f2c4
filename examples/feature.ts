/**
 * A whole feature in one file: an agent can freeze files, and then no edit of them goes through until you unfreeze them.
 *
 * To try it, copy this file to src/features/freeze/index.ts (the imports are written for that place), add `freeze` to
 * the list in src/features/index.ts, and run `npm run build`. It then works in OpenCode 1 and 2 and over MCP.
 */
import { relative, resolve } from "node:path";
import { z } from "zod";
import type { Command } from "../../api/command.js";
import type { Feature } from "../../api/feature.js";
import { defineTool } from "../../api/tool.js";

export const freeze: Feature = {
  start({ directory }) {
    // Absolute paths. They are kept in memory, so a restart unfreezes everything.
    const frozen = new Set<string>();
    const formatPaths = (paths: Iterable<string>) => [...paths].map((path) => relative(directory, path)).join(", ");

    // A tool is for the model. Its arguments are checked before `run`, and a thrown error becomes its result.
    const freezeFiles = defineTool({
      name: "freeze_files",
      effect: "track",
      description: "Protect files that must stay as they are, such as a test that you are trying to pass.",
      args: { paths: z.array(z.string()).min(1) },
      format: "text",
      async run({ paths }, context) {
        for (const path of paths) frozen.add(resolve(context.directory, path));
        return `Frozen: ${formatPaths(frozen)}.`;
      },
    });

    // A command is for the user, and costs no model request. Over MCP it is a prompt.
    const unfreeze: Command = {
      name: "unfreeze",
      description: "Allow edits of a frozen file again, or of all: [path]",
      async run(words) {
        const paths = [...frozen].filter((path) => words === "" || path === resolve(directory, words));
        for (const path of paths) frozen.delete(path);
        return paths.length > 0 ? `Unfrozen: ${formatPaths(paths)}.` : "No such file is frozen.";
      },
    };

    return {
      tools: [freezeFiles],
      commands: [unfreeze],
      // Called before an edit tool writes, but not for a shell command. To stop the edit, return the reason.
      async beforeEdit({ paths }) {
        const blocked = paths.filter((path) => frozen.has(resolve(path)));
        return blocked.length > 0 ? `${formatPaths(blocked)} is frozen. Ask the user to run /unfreeze.` : undefined;
      },
    };
  },
};
