/** Runs `peermesh` and other programs as a user would, with an environment built from nothing. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const CLI = `${ROOT}dist/cli.js`;

export function homeEnv(home: string) {
  return { PATH: process.env.PATH, HOME: home, PEERMESH_DIR: `${home}/mesh` };
}

export function launch(command: string[], env, { cwd = env.HOME, input = undefined } = {}) {
  const child = spawn(command[0], command.slice(1), { cwd, env });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (text) => {
      output[name] += text;
    });
  }
  child.stdin.on("error", () => {}).end(input);
  const done = once(child, "close").then(([code]) => ({ code, ...output }));
  return { child, output, done };
}

export function peermesh(env, args: string[], options = {}) {
  return launch([process.execPath, CLI, ...args], env, options).done;
}
