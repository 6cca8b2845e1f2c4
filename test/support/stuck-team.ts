/** A lead with six workers, each in another state, and `peermesh watch` on them. Only the model is scripted. */
import { CLI } from "./cli.js";
import { VERSION } from "./host.js";
import { agent } from "./mesh.js";
import { call, type Reply } from "./model.js";
import { until } from "./scratch.js";
import { Terminal } from "./terminal.js";
import type { World } from "./world.js";

export const LAST_ANSWER = "I wrote the install guide.";
const PATIENCE_MS = 180_000;
const TOKENS = { input: 18_400, output: 950 };

export async function startStuckTeam(world: World) {
  const options = { name: "lead", stallMs: 3000, inboundPolicy: "auto", landCheck: "" };
  const host = await world.host("shop", { ask: ["edit"], options });
  for (const [key, value] of Object.entries({ name: "test", email: "test@example.invalid" }))
    await world.git(host.directory, "config", `user.${key}`, value);
  const lead = await agent(host);
  const toReply = (line: string): Reply => {
    const [, tool, args] = /^CALL (\S+) (.*)$/.exec(line) ?? [];
    return { tool, args: JSON.parse(args) };
  };
  const shell = (command: string) => toReply(host.shellCall(command));
  const edit = { tool: "write", args: { [VERSION === 1 ? "filePath" : "path"]: "deploy.yml", content: "on: push\n" } };
  const scripts: Record<string, Reply[]> = {
    docs: [shell("echo Install > guide.md && git add guide.md && git commit -qm Guide"), { text: LAST_ANSWER }],
    tests: [shell("sleep 600")],
    search: [shell("true"), { status: 429, message: "Rate limit reached", retryAfterSeconds: 3600 }],
    billing: [shell("true"), { status: 401, message: "Invalid API key" }],
    migrate: [shell("true"), { text: "Now I will", finish: "hang" }],
    deploy: [edit],
  };
  world.model.rule(({ userText, messages }) => {
    const script = scripts[/You are "(\w+)"/.exec(userText)?.[1]];
    const step = messages.filter(({ role }) => role === "assistant").length;
    return script && { ...(script[step] ?? { text: "ok" }), tokens: TOKENS };
  });
  const spawns = Object.keys(scripts).map((name) =>
    call("spawn_agent", { name, prompt: `Work on ${name}.`, worktree: true }),
  );
  await host.prompt(lead.session, spawns.join("\n"), { model: "other", wait: false });
  const hasStarted = (name: string) =>
    world.model.requests.some(({ userText }) => userText.includes(`You are "${name}"`));
  await until(() => Object.keys(scripts).every(hasStarted), "the six workers to start", PATIENCE_MS);
  return { host, lead };
}

export function openWatch(world: World, directory: string, columns: number, rows: number, env = world.env) {
  const command = [process.execPath, CLI, "watch"];
  const terminal = new Terminal({ command, env, ready: /watch/ }, { directory, columns, rows });
  world.onClose(() => terminal.kill());
  return terminal;
}

/** Waits until every worker is shown in its lasting state. */
export async function waitForTeam(terminal: Terminal) {
  const states = [
    /docs +finished/,
    /sleep 600/,
    /next try .*Rate limit/,
    /failed: /,
    /migrate .* 19k.*\s+stalled: /,
    /permission: /,
  ];
  await terminal.until(() => states.every((state) => terminal.shows(state)), "the six states", PATIENCE_MS);
}
