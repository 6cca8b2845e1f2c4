/** What a landing may do after `spawn_agent` has returned, when nobody can be asked any more. */
import { join, relative } from "node:path";
import type { ToolContext } from "../../api/tool-context.js";
import type { Options } from "../../mesh/options.js";
import { Repository } from "../../project/worktrees/repository.js";
import { findRule, type Rule } from "../../sessions/child-sessions.js";
import { chooseCheck } from "../landing/merge.js";
import { formatPaths } from "../landing/result.js";
import { createPermit } from "../landing/tools.js";
import { findStart } from "./worktree.js";

const EDIT = ["edit"];
/** As OpenCode 1 and 2 call it. */
const RUN = ["bash", "shell"];
const COMMAND_SEPARATORS = /[;&|\n`()]+/;
const WAY_OUT = "Use land_work, which can ask the user.";

export interface LandingRights {
  /** The parent's rules when it started the worker. */
  rules: Rule[];
  /** The checks that were allowed then. */
  commands: string[];
  /** The parent's directory, and the top of its working tree. */
  directory: string;
  top: string;
  /** The parent's options then. They apply while its directory is not loaded. */
  options: Pick<Options, "landCheck" | "landTimeoutMs" | "worktreeSetup">;
}

/** Asks for the right to edit, and to run the project's present check. */
export async function askToLand(context: ToolContext, options: Options, rules: Rule[]): Promise<LandingRights> {
  const { directory } = context;
  const { commit, target } = await findStart(directory);
  if (!target) throw new Error("your HEAD is detached, so the work has no branch to land in. Switch to a branch.");
  const repository = await Repository.open(directory);
  const { landCheck, landTimeoutMs, worktreeSetup } = options;
  const commands = await chooseCheck(repository, landCheck, commit);
  await createPermit(context)([], commands);
  return { rules, commands, directory, top: repository.here, options: { landCheck, landTimeoutMs, worktreeSetup } };
}

/** Throws unless each file and command was allowed when the worker started, or needs no question by the rules. */
export function checkLandingRights(rights: LandingRights, files: string[], commands: string[]): void {
  const { rules, directory, top } = rights;
  // The user has answered for edits in general, but not for files that have a rule of their own.
  const general = findRule(rules, EDIT, "*");
  const mayEdit = (path: string): boolean => {
    const rule = findRule(rules, EDIT, path);
    return rule?.effect === "allow" || (rule?.effect === "ask" && rule === general);
  };
  // OpenCode 1 spells a path from the top of the tree, and OpenCode 2 from the session's directory.
  const closed = files.filter((file) => ![file, relative(directory, join(top, file))].every(mayEdit));
  if (closed.length > 0) throw new Error(`your rules do not allow editing ${formatPaths(closed)} unasked. ${WAY_OUT}`);
  const mayRun = (line: string): boolean =>
    [line, ...line.split(COMMAND_SEPARATORS)].every(
      (part) => !part.trim() || findRule(rules, RUN, part.trim())?.effect === "allow",
    );
  const refused = commands.find((line) => !rights.commands.includes(line) && !mayRun(line));
  if (refused)
    throw new Error(`the check is now \`${refused}\`, which was not allowed when the worker started. ${WAY_OUT}`);
}
