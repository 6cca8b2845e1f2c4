/** Real worktrees of one repository, each with a peer, and the warnings that their edits bring. */
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { TestContext } from "node:test";
import { warnOfConflicts } from "../../../src/features/landing/conflicts/warn.js";
import type { Peer } from "../../../src/registry/roster.js";
import { scratch } from "../../support/scratch.js";
import { git } from "../state/project.js";

/** Null deletes the file. */
export type Files = Record<string, string | Buffer | null>;

process.env.GIT_CONFIG_GLOBAL = "/dev/null";
process.env.GIT_CONFIG_NOSYSTEM = "1";

/** Twenty numbered lines, some of them replaced. */
export function lines(changes: Record<number, string> = {}) {
  return Array.from({ length: 20 }, (_, n) => `${changes[n + 1] ?? `line ${n + 1}`}\n`).join("");
}

export function createTeam(t: TestContext, files: Files = { "a.txt": lines() }, ...initFlags: string[]) {
  const root = scratch(t);
  const peers: Peer[] = [];

  function addPeer(name: string, directory: string) {
    const peer = { id: name, name, directory, state: "idle", parts: [{ kind: "session" }] } as Peer;
    const mail: string[] = [];
    peers.push(Object.assign(peer, { mail }));
    const write = (changes: Files) => {
      for (const [path, content] of Object.entries(changes)) {
        mkdirSync(dirname(join(directory, path)), { recursive: true });
        if (content === null) rmSync(join(directory, path));
        else writeFileSync(join(directory, path), content);
      }
    };
    const warn = async (...paths: string[]) => {
      const editor = {
        id: name,
        listPeers: async () => peers,
        tell: async (to, text) => void to.mail.push(text),
        guard: async (work) => void (await work()),
      };
      const absolute = paths.map((path) => join(directory, path));
      return (await warnOfConflicts(editor, absolute)).join("\n");
    };
    return {
      peer,
      directory,
      mail,
      write,
      warn,
      git: (...args: string[]) => git(directory, ...args),
      edit(changes: Files) {
        write(changes);
        return warn(...Object.keys(changes));
      },
      commit(changes: Files = {}) {
        write(changes);
        git(directory, "add", "--all");
        git(directory, "commit", "--quiet", "--allow-empty", "--message", `Work of ${name}`);
      },
    };
  }

  const user = addPeer("user", join(root, "user"));
  git(root, "init", "--quiet", "--initial-branch=main", ...initFlags, "user");
  user.commit(files);
  const addWorker = (name: string) => {
    user.git("worktree", "add", "--quiet", "-b", name, join(root, name));
    return addPeer(name, join(root, name));
  };
  return { root, user, addWorker, addPeer };
}
