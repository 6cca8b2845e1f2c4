/** A parent session with workers in worktrees, on a shared host. */
import assert from "node:assert/strict";
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { type Host, VERSION } from "../../support/host.js";
import { agent } from "../../support/mesh.js";
import { call } from "../../support/model.js";
import { until } from "../../support/scratch.js";
import type { World } from "../../support/world.js";

export const write = (path: string, content = "text\n") =>
  call("write", { [VERSION === 1 ? "filePath" : "path"]: path, content });

export async function createParent({ world, host }: { world: World; host: Host }) {
  const { model } = world;
  const me = await agent(host);
  const git = async (...args: string[]) => (await world.git(host.directory, ...args)).trim();
  await git("config", "user.name", "test");
  await git("config", "user.email", "test@example.invalid");
  const put = async (file: string, text: string, mode = 0o644) => {
    await mkdir(dirname(join(host.directory, file)), { recursive: true });
    await writeFile(join(host.directory, file), text, { mode });
  };
  const commit = async (file: string, text: string) => {
    await put(file, text);
    await git("add", file);
    await git("commit", "--message", `Change ${file}`);
  };
  const listResults = async (session = me.session) =>
    (await host.transcript(session)).flatMap(({ tools }) => tools).map(({ output }) => output);
  const use = async (tool: string, args: object, options = {}) => {
    await host.prompt(me.session, call(tool, args), options);
    return (await listResults()).at(-1) ?? "";
  };
  /** Returns a worker's reports, once one has come. Its other mail, such as a warning of a conflict, is left out. */
  const readReports = async (name: string) => {
    const isReport = (text: string) => text.includes(`from "${name}"`) && text.includes("Your worker");
    const list = async () => (await host.transcript(me.session)).map(({ sent }) => sent).filter(isReport);
    await until(async () => (await list()).length > 0, `a report from ${name}`);
    await model.read(me.session, `from "${name}"`);
    await host.idle(me.session);
    return list();
  };
  const spawn = async (name: string, prompt: string, args: object = { worktree: true }) => {
    const result = JSON.parse(await use("spawn_agent", { name, prompt, ...args }));
    assert.ok(result.success, result.error);
    return result;
  };
  /** Keeps a worker in its first request, until the returned function is called. */
  const hold = (name: string) => {
    let release = () => {};
    const held = new Promise<undefined>((resolve) => {
      release = () => resolve(undefined);
    });
    model.rule(({ userText }) => (userText.includes(`You are "${name}"`) ? held : undefined));
    return release;
  };
  return { world, host, model, ...me, git, put, commit, use, listResults, readReports, spawn, hold };
}
