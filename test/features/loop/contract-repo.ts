import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { TestContext } from "node:test";
import { bindGit, Tree } from "../../../src/project/tree.js";
import { scratch } from "../../support/scratch.js";

export type Files = Record<string, string>;

/** A real repository. Each `commit` writes over the last, and gives a tree whose id is the commit. */
export async function repository(t: TestContext) {
  const root = scratch(t);
  const git = bindGit(root, { GIT_CONFIG_GLOBAL: "/dev/null" });
  await git(["init", "-q"]);
  async function commit(files: Files, subject = "Work"): Promise<Tree> {
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(join(root, path)), { recursive: true });
      writeFileSync(join(root, path), text);
    }
    await git(["add", "-Af"]);
    await git(["-c", "user.name=T", "-c", "user.email=t@example.com", "commit", "-q", "--allow-empty", "-m", subject]);
    return new Tree(git, (await git(["rev-parse", "HEAD"])).toString().trim());
  }
  return { root, git, commit };
}
