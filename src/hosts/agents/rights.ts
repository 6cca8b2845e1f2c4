/** Applies a worker's permission rules to what its CLI is about to do. Nobody can be asked, so "ask" refuses. */
import { stat } from "node:fs/promises";
import { dirname, isAbsolute, relative, resolve, sep } from "node:path";
import type { Need } from "../../api/tool-context.js";
import type { ToolHooks } from "../../api/tool-hooks.js";
import { listEditTargets } from "../../project/edit-paths.js";
import { findRule, type Rule } from "../../sessions/child-sessions.js";
import type { Session } from "../../sessions/session.js";
import { expandHome } from "../../storage/paths.js";
import { ignore } from "../../util/errors.js";
import { readScript } from "../../util/shell/reading.js";
import { matchesWildcard } from "../../util/wildcard.js";
import { allow, entersOnly } from "../opencode/permission.js";
import type { Action } from "./driver.js";

/** ".." is left for the system to resolve, since it may follow a link. */
export function toAbsolute(cwd: string, path: string): string {
  const expanded = expandHome(path);
  return isAbsolute(expanded) ? expanded : cwd + sep + expanded;
}

async function findFolder(path: string): Promise<string> {
  return (await stat(path).catch(ignore("it may not exist yet")))?.isDirectory() ? path : dirname(path);
}

export class WorkerRights {
  constructor(
    private readonly rules: readonly Rule[],
    private readonly session: Session,
    private readonly hooks: ToolHooks,
    private readonly place: { directory: string; root: string },
  ) {}

  /** Whether files in general may be edited, or some that a later rule names with a wildcard or by name. */
  get mayEdit(): boolean {
    const rules = this.rules.filter(({ action }) => matchesWildcard(action, "edit"));
    const general = rules.findLastIndex(({ resource }) => resource === "*");
    const isInside = ({ resource }: Rule): boolean => !/^(\/|~|\.\.|\.opencode\/)/.test(resource);
    return rules.slice(Math.max(general, 0)).some((rule) => rule.effect === "allow" && isInside(rule));
  }

  /** OpenCode hides a tool that a rule denies by its name. */
  isOffered(tool: string): boolean {
    return findRule(this.rules, [tool], "*")?.effect !== "deny";
  }

  /** For our own tools. `notes` collects what the features say about a write. */
  allow(need: Need, notes: string[] = [], mayReadMail = need.to === "read"): Promise<void> {
    return allow(need, this.hooks, {
      ...this.place,
      sessionId: this.session.info.id,
      notes,
      ruleName: (path) => path,
      ask: async ({ permission, patterns }) => {
        if (mayReadMail && entersOnly(this.session.reader.listFileFolders(), permission, patterns)) return;
        for (const pattern of patterns) this.assertAllowed(permission, pattern);
      },
    });
  }

  /** For the CLI's tools. Rejects with the reason, which the model reads. */
  async check(action: Action, cwd: string): Promise<void> {
    switch (action.to) {
      case "run":
        if (action.edits?.length) await this.check({ to: "edit", paths: action.edits }, cwd);
        return this.checkCommand(action.command, resolve(toAbsolute(cwd, action.cwd ?? ".")));
      case "read":
      case "edit": {
        const paths = (await Promise.all(action.paths.map((path) => listEditTargets(toAbsolute(cwd, path))))).flat();
        if (action.to === "edit") await this.allow({ to: "enter", folders: paths.map(dirname) });
        return this.allow({ to: action.to, paths });
      }
      case "search": {
        const { permission, pattern, folder } = action;
        this.assertAllowed(permission, pattern);
        const start = toAbsolute(cwd, folder);
        // A glob may itself lead out of the folder.
        const paths = permission === "glob" ? [start, toAbsolute(start, pattern)] : [start];
        const targets = (await Promise.all(paths.map(listEditTargets))).flat();
        return this.allow({ to: "enter", folders: await Promise.all(targets.map(findFolder)) }, [], true);
      }
      case "fetch":
        return this.allow(action);
      case "proceed":
        return;
    }
  }

  private async checkCommand(text: string, cwd: string): Promise<void> {
    const { fault, paths, commands } = readScript(text, "bash");
    if (fault)
      throw new Error(`it cannot be checked against the permission rules: ${fault}. Correct the shell syntax.`);
    const folders = await Promise.all([...paths].map((path) => findFolder(resolve(toAbsolute(cwd, path)))));
    await this.allow({ to: "enter", folders: [cwd, ...folders] });
    await this.allow({ to: "run", text, commands: commands.size > 0 ? [...commands.keys()] : [text], always: [] });
  }

  private assertAllowed(permission: string, resource: string): void {
    const { directory, root } = this.place;
    // OpenCode 1 spells a file from the top of the tree. OpenCode 2 does from the directory, or in full if it is outside.
    const isFile = ["read", "edit"].includes(permission) && isAbsolute(resource);
    const fromTop = relative(root, resource);
    const spellings = isFile
      ? [fromTop, fromTop.startsWith("..") ? resource : relative(directory, resource)]
      : [resource];
    for (const spelling of spellings) {
      const rule = findRule(this.rules, permission === "bash" ? ["bash", "shell"] : [permission], spelling);
      if (rule?.effect === "allow") continue;
      const verdict = rule?.effect === "deny" ? "forbids" : "needs the user's approval, which you cannot get, for";
      throw new Error(
        `permission denied: the ${permission} rule ${JSON.stringify(rule?.resource ?? "*")} ${verdict} ${JSON.stringify(spelling.slice(0, 200))}. Go on without it, or tell your parent.`,
      );
    }
  }
}
