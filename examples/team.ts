/**
 * A team in real OpenCode: a plan, its revision and approval, and three workers in worktrees.
 * Each agent's model is a script that sees real tool results. A step that does not go as told ends the run with status 1.
 */
import assert from "node:assert/strict";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { type Host, VERSION } from "../test/support/host.js";
import { stored } from "../test/support/mesh.js";
import type { ModelRequest, Reply } from "../test/support/model.js";
import { approvePlan, formatPlan, revisePlan, startPlan } from "../test/support/plan-steps.js";
import { until } from "../test/support/scratch.js";
import type { World } from "../test/support/world.js";
import { show, stage, step } from "./stage.js";

type Script = AsyncGenerator<Reply, string, ModelRequest>;

const PATIENCE_MS = 120_000;
const QUESTION = "What is the table called?";
const claimed = new Set<string>();

/** One tool call. Gives its result, and the request that brought it. */
async function* use(name: string, tool: string, args: object, expected: RegExp, label = JSON.stringify(args)) {
  const request: ModelRequest = yield { tool, args };
  const result = request.messages.findLast(({ role }) => role === "tool")?.text ?? "";
  assert.match(result, expected, `${name}'s ${tool} gave: ${result}`);
  show({ name }, `${tool} ${label}`, expected.exec(result)?.[0]);
  return { result, request };
}

async function* claim(name: string, id: string) {
  yield* use(name, "taskTodos", { action: "claim", id }, /in_progress/);
  claimed.add(name);
}

async function* commit(name: string, host: Host, file: string, content: string) {
  yield* use(name, "write", { [VERSION === 1 ? "filePath" : "path"]: file, content }, /^.*(Wrote|Created).*/i, file);
  const git = `git add ${file} && git -c user.name=${name} -c user.email=${name}@example.invalid commit -m "Add ${file}"`;
  const [, tool, args] = /^CALL (\S+) (.+)$/.exec(host.shellCall(git)) ?? [];
  yield* use(name, tool, JSON.parse(args), /\[peermesh\/.*/, "git commit");
}

async function* database(host: Host, [table]: string[]): Script {
  yield* claim("db", table);
  yield* commit("db", host, "schema.sql", "create table accounts (email text);\n");
  const { request: before } = yield* use("db", "list_agents", {}, /\d+ peer\(s\) online/);
  await until(async () => (await stored(host, before.session)).includes(QUESTION), "the question", PATIENCE_MS);
  const { request } = yield* use("db", "taskTodos", { action: "update", id: table, status: "completed" }, /completed/);
  const reply_to = /waiting for your reply.*reply_to "([^"]+)"/.exec(request.userText)?.[1];
  yield* use("db", "send_message", { reply_to, message: "It is accounts." }, /^delivered|^queued/);
  return "The table is in schema.sql.";
}

async function* route(host: Host, [, login]: string[]): Script {
  yield* use("api", "taskTodos", { action: "claim", id: login }, /waits for [\w-]+/);
  const ask = { to: "db", message: QUESTION, wait_seconds: 120 };
  const { result } = yield* use("api", "send_message", ask, /It is \w+\./);
  yield* claim("api", login);
  yield* commit("api", host, "login.js", `export const table = "${/It is (\w+)/.exec(result)?.[1]}";\n`);
  yield* use("api", "taskTodos", { action: "update", id: login, status: "completed" }, /completed/);
  return "The route is in login.js.";
}

async function* loadTest(_: Host, [, , load]: string[]): Script {
  yield* claim("perf", load);
  show({ name: "perf" }, "thinks, with no end in sight");
  return await new Promise(() => {});
}

const WORKERS = { db: database, api: route, perf: loadTest };

/** Lets a script answer the requests of one session. Resolves when it has come to its end. */
function cast(world: World, isTheirs: (request: ModelRequest) => boolean, script: Script) {
  return new Promise<void>((resolve, reject) => {
    const remove = world.model.rule(async (request) => {
      if (!isTheirs(request)) return undefined;
      const next = await script.next(request).catch(reject);
      if (next && !next.done) return next.value;
      remove();
      resolve();
      return { text: next ? (next.value as string) : "The script has failed." };
    });
  });
}

await stage("a team plans, splits the work and merges it", async (world) => {
  const host = await world.host("shop", { options: { name: "lead" } });
  const session = await host.createSession({ title: "Add a login" });
  await host.prompt(session, "Hello.");
  const [lead, planning] = [{ name: "lead" }, { world, host, session }];
  const files = async () => (await readdir(host.directory)).filter((name) => name !== ".git");

  step("A plan, and its revision");
  const steps: Parameters<typeof formatPlan> = [["Add the users table"], ["Add the login route", 1]];
  await startPlan(planning, "add a login", formatPlan(...steps));
  await revisePlan(planning, "add a load test", formatPlan(...steps, ["Write a load test"]));
  show(
    lead,
    "/plan add a login, then /plan revise add a load test",
    await readFile(join(host.directory, "plan.md"), "utf8"),
  );
  assert.deepEqual(await files(), ["plan.md"], "Nothing but the plan is written before approval.");

  step("Approval, and three workers in worktrees");
  const branches = new Map<string, string>();
  const working: Promise<void>[] = [];
  async function* leading(): Script {
    const { result } = yield* use("lead", "taskTodos", { action: "list" }, /load test/);
    const ids = JSON.parse(result).todos.map(({ id }) => id);
    for (const [name, script] of Object.entries(WORKERS)) {
      const done = cast(world, ({ userText }) => userText.includes(`You are "${name}"`), script(host, ids));
      if (name !== "perf") working.push(done);
      done.catch(() => {});
      const args = { name, prompt: "Take your step from the board.", worktree: true };
      const spawned = yield* use("lead", "spawn_agent", args, /peermesh\/[\w-]+/, name);
      branches.set(name, JSON.parse(spawned.result).branch);
    }
    await until(() => claimed.has("perf"), "perf to claim its step", PATIENCE_MS);
    yield* use("lead", "interrupt_agent", { agent_id: "perf" }, /"was_working":true/);
    return "I will wait for the reports.";
  }
  const led = cast(world, (request) => request.session === session, leading());
  await approvePlan(planning);
  await led;
  await Promise.all(working);

  step("Reports, and the merge");
  for (const name of ["db", "api"]) {
    const reported = async () =>
      (await host.transcript(session)).find(
        ({ sent }) => sent.includes(`from "${name}"`) && sent.includes("has finished"),
      );
    const report = await until(reported, `the report of ${name}`, PATIENCE_MS);
    assert.ok(report.sent.includes(branches.get(name)), report.sent);
    show(lead, `has the report of ${name}`, report.shown);
    await world.git(host.directory, "merge", "--no-edit", branches.get(name));
  }
  assert.deepEqual(await files(), [".opencode", "login.js", "plan.md", "schema.sql"]);
  assert.match(await readFile(join(host.directory, "login.js"), "utf8"), /"accounts"/);
  show(lead, "git merge", await world.git(host.directory, "log", "--oneline", "--graph"));
  await host.idle(session);
  const { todos } = JSON.parse(await host.callTool(session, "taskTodos", { action: "list" }));
  show(lead, "taskTodos", todos.map(({ status, content }) => `${status}: ${content}`).join("\n"));
  assert.deepEqual(
    todos.map(({ status }) => status),
    ["completed", "completed", "pending"],
  );
  return "Two branches are merged, and the interrupted worker's step is free again.";
});
