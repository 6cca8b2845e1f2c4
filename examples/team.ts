/**
 * A team in real OpenCode: from a plan to tested work on the user's branch, with no git command typed by the user.
 * Each agent's model is a script that sees real tool results. A step that does not go as told ends the run with status 1.
 */
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { peermesh } from "../test/support/cli.js";
import { type Host, VERSION } from "../test/support/host.js";
import type { ModelRequest, Reply } from "../test/support/model.js";
import { approvePlan, formatPlan, revisePlan, startPlan } from "../test/support/plan-steps.js";
import { until } from "../test/support/scratch.js";
import type { World } from "../test/support/world.js";
import { runDemo, show, step } from "./run-demo.js";

type Script = AsyncGenerator<Reply, string, ModelRequest>;

interface Team {
  host: Host;
  /** The todos for the table, the login route and the health route. */
  todos: string[];
  /** Waits for the lead's report from a worker that has `text` in it. */
  waitForReport(name: string, text: string): Promise<string>;
}

const PATIENCE_MS = 180_000;
const PATH = VERSION === 1 ? "filePath" : "path";
const USERS_EDIT = "My notes, half written.\n";
const formatRoutes = (...routes: string[]) => `export const routes = ${JSON.stringify(routes)};\n`;
const PROJECT = {
  "package.json": '{ "type": "module", "scripts": { "test": "node check.js" } }\n',
  "check.js": `import { routes } from "./routes.js";
const bad = routes.find((route) => !route.startsWith("/"));
console.log(bad ? \`The route \${bad} must start with a slash.\` : \`All routes pass: \${routes.join(" ")}\`);
process.exitCode = bad ? 1 : 0;
`,
  "routes.js": formatRoutes("/"),
  "notes.md": "My notes.\n",
};

/** Orders the workers, so that every run has the same conflict. */
let hasLoginRoute = false;

/** One tool call. Gives its result. */
async function* use(name: string, tool: string, args: object, expected: RegExp, label = JSON.stringify(args)) {
  const request: ModelRequest = yield { tool, args };
  const result = request.messages.findLast(({ role }) => role === "tool")?.text ?? "";
  assert.match(result, expected, `${name}'s ${tool} gave: ${result}`);
  show({ name }, `${tool} ${label}`, expected.exec(result)?.[0]);
  return result;
}

/** Ends the turn. Gives the mail that starts the next one. */
async function* endTurn(name: string, text: string, expected: RegExp) {
  show({ name }, `ends its turn: ${text}`);
  let { news }: ModelRequest = yield { text };
  // News of a peer's work that came during the last step adds one step to the turn.
  if (!expected.test(news)) ({ news } = yield { text });
  assert.match(news, expected, `${name} was woken by: ${news}`);
  show({ name }, "is woken", expected.exec(news)?.[0]);
  return news;
}

async function* run(name: string, { host }: Team, command: string, expected: RegExp) {
  const [, tool, args] = /^CALL (\S+) (.+)$/.exec(host.shellCall(command)) ?? [];
  return yield* use(name, tool, JSON.parse(args), expected, command);
}

async function* commit(name: string, team: Team, file: string, content: string, message: string) {
  yield* use(name, "write", { [PATH]: file, content }, /^.*(Wrote|Created|Updated).*(\n+.*would conflict.*)?/i, file);
  yield* run(name, team, `git add ${file} && git commit -m "${message}"`, /\[peermesh\/.*/);
}

async function* claim(name: string, id: string, expected = /in_progress/) {
  yield* use(name, "taskTodos", { action: "claim", id }, expected);
}

async function* complete(name: string, id: string) {
  yield* use(name, "taskTodos", { action: "update", id, status: "completed" }, /completed/);
}

async function* addTable(team: Team): Script {
  const [table] = team.todos;
  await team.waitForReport("api", "Nothing was landed");
  yield* claim("db", table);
  yield* commit("db", team, "schema.sql", "create table accounts (email text);\n", "Add the table");
  yield* complete("db", table);
  return "The table is in schema.sql.";
}

async function* addLogin(team: Team): Script {
  const [, login] = team.todos;
  yield* claim("api", login, /waits for [\w-]+/);
  yield* endTurn("api", "I am waiting for the table.", /\S+ is ready.*/);
  yield* claim("api", login, /"merged": ?\[[^\]]+\]/);
  const schema = yield* run("api", team, "cat schema.sql", /create table \w+/);
  const route = `/${/table (\w+)/.exec(schema)?.[1]}/login`;
  yield* commit("api", team, "routes.js", formatRoutes("/", route), "Add the login route");
  yield* complete("api", login);
  hasLoginRoute = true;
  await team.waitForReport("ops", "Its work has landed");
  const mail = yield* endTurn("api", "The login route is in routes.js.", /it conflicts with \S+ in routes\.js/);
  yield* run("api", team, /`(git merge [^`]+)`/.exec(mail)?.[1] ?? "", /CONFLICT.*/);
  yield* commit("api", team, "routes.js", formatRoutes("/", "/health", route), "Keep both routes");
  return "I have kept both routes.";
}

async function* addHealth(team: Team): Script {
  const [, , health] = team.todos;
  await until(() => hasLoginRoute, "the login route", PATIENCE_MS);
  yield* claim("ops", health);
  yield* commit("ops", team, "routes.js", formatRoutes("/", "health"), "Add the health route");
  yield* complete("ops", health);
  yield* endTurn("ops", "The health route is in routes.js.", /The route health must start with a slash\./);
  yield* commit("ops", team, "routes.js", formatRoutes("/", "/health"), "Add the missing slash");
  return "I have added the slash.";
}

const WORKERS = { db: addTable, api: addLogin, ops: addHealth };

/** Lets a script answer the requests of one session. Resolves when it has come to its end. */
function answerWith(world: World, isTheirs: (request: ModelRequest) => boolean, script: Script) {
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

/** A small project with a test, and an edit that its user has not committed. */
async function createProject(world: World) {
  const directory = await world.project("shop");
  await writeFile(join(world.home, ".gitconfig"), "[user]\nname = Sam\nemail = sam@example.invalid\n");
  for (const [file, text] of Object.entries(PROJECT)) await writeFile(join(directory, file), text);
  await world.git(directory, "add", "--all");
  await world.git(directory, "commit", "--message", "Add the routes and their test");
  await writeFile(join(directory, "notes.md"), USERS_EDIT);
  return directory;
}

await runDemo("a team takes a plan to tested work on your branch", async (world) => {
  const directory = await createProject(world);
  const host = await world.host("shop", { directory, options: { name: "lead" } });
  const session = await host.createSession({ title: "Add a login" });
  await host.prompt(session, "Hello.");
  const [you, planning] = [{ name: "you" }, { world, host, session }];
  const read = (file: string) => readFile(join(directory, file), "utf8");
  const waitForReport = (name: string, text: string) => {
    const isReport = (message: string) => message.includes(`from "${name}"`) && message.includes(text);
    const find = () =>
      world.model
        .listRequests(session)
        .at(-1)
        ?.messages.find((one) => isReport(one.text))?.text;
    return until(find, `the report of ${name}`, PATIENCE_MS);
  };

  step("A plan, and its revision");
  const steps: Parameters<typeof formatPlan> = [["Add the accounts table"], ["Add the login route", 1]];
  await startPlan(planning, "add a login", formatPlan(...steps));
  await revisePlan(planning, "add a health route", formatPlan(...steps, ["Add the health route"]));
  show(you, "/plan add a login, then /plan revise add a health route", await read("plan.md"));

  step("Three workers in worktrees. One waits for another, one fails the check, and one has a conflict");
  const working: Promise<void>[] = [];
  async function* lead(): Script {
    const board = yield* use("lead", "taskTodos", { action: "list" }, /"pending": ?3/);
    const team = { host, todos: JSON.parse(board).todos.map(({ id }) => id), waitForReport };
    for (const [name, script] of Object.entries(WORKERS)) {
      const done = answerWith(world, ({ userText }) => userText.includes(`You are "${name}"`), script(team));
      // Its failure is raised below, once the lead has finished.
      done.catch(() => {});
      working.push(done);
      const args = { name, prompt: "Take your step from the board.", land: true };
      yield* use("lead", "spawn_agent", args, /peermesh\/[\w-]+/, `${name}, with land: true`);
    }
    return "I will wait for the reports.";
  }
  const led = answerWith(world, (request) => request.session === session, lead());
  show(you, "/plan approve");
  await approvePlan(planning);
  await led;
  await Promise.all(working);

  step("The reports");
  for (const name of ["db", "ops", "api"]) {
    const report = await waitForReport(name, "Its work has landed");
    show({ name: "lead" }, `has the report of ${name}`, /Its work has landed.*\n.*/.exec(report)?.[0]);
  }
  await host.idle(session);
  const board = JSON.parse(await host.callTool(session, "taskTodos", { action: "list" }));
  assert.deepEqual([board.completed, board.landed], [3, 3]);
  show({ name: "lead" }, "taskTodos", `${board.completed} completed, ${board.landed} landed`);

  step("Your branch");
  const { stdout: tested } = await promisify(execFile)("npm", ["test", "--silent"], { cwd: directory, env: world.env });
  assert.match(tested, /\/health \/accounts\/login/);
  assert.match(await read("schema.sql"), /accounts/);
  show(you, "npm test", tested);
  assert.equal(await read("notes.md"), USERS_EDIT);
  assert.match(await world.git(directory, "status", "--short"), /^ M notes\.md$/m);
  show(you, "cat notes.md, which you had not committed", await read("notes.md"));
  const pruned = await peermesh(world.env, ["worktrees", "--prune"], { cwd: directory });
  assert.equal(pruned.code, 0, pruned.stdout + pruned.stderr);
  show(you, "peermesh worktrees --prune", pruned.stdout);
  assert.equal(await world.git(directory, "branch", "--list", "peermesh/*"), "", pruned.stdout);
  return "All three steps are on your branch and pass its test. Your edit is untouched, and you typed no git command.";
});
