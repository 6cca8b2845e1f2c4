/** A throw-away project with the plugin loaded in it. */
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { TestContext } from "node:test";
import { scratch } from "../../support/scratch.js";
import { standIn } from "../../support/tools.js";

/** The tool context of a second session. */
export const OTHER = { sessionID: "ses_two" };

export function git(cwd: string, ...args: string[]) {
  const identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"];
  const env = { PATH: process.env.PATH, HOME: cwd, GIT_CONFIG_NOSYSTEM: "1" };
  return execFileSync("git", [...identity, ...args], { cwd, env, encoding: "utf8", stdio: "pipe" });
}

export async function project(t: TestContext, top = scratch(t), name = "project") {
  const directory = join(top, name);
  const storageDir = join(top, "mesh");
  mkdirSync(directory, { recursive: true });
  const host = await standIn({ directory, options: { storageDir } });
  t.after(() => host.close());
  const tool =
    (name: string) =>
    (action: string, args = {}, context = {}) =>
      host.call(name, { action, ...args }, context);
  return {
    ...host,
    top,
    storageDir,
    context: tool("agentContext"),
    mode: tool("modeState"),
    todos: tool("taskTodos"),
    artifacts: tool("artifacts"),
    read: (file: string) => readFileSync(host.stateFile(file), "utf8"),
    /** Saves a state file as a person would. */
    put(file: string, content: string | Buffer | object) {
      const path = host.stateFile(file);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content));
      return path;
    },
  };
}

export function refused(result, cause: RegExp) {
  assert.equal(result.success, false, JSON.stringify(result).slice(0, 300));
  assert.match(result.error, cause);
}

export const items = (...contents: string[]) => ({ todos: contents.map((content) => ({ content })) });
export const contents = (result) => result.todos.map((todo) => todo.content);
