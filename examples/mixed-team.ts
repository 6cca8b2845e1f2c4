/**
 * An OpenCode lead gives one todo each to Claude Code, Codex CLI and Gemini CLI, and all three land on its branch.
 * The four programs are real, and their models are scripts. It needs Linux, and the CLIs from `.ci/install-agents`.
 */
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { isolate } from "../test/support/agents/isolate.js";
import { CLIS } from "../test/support/agents/programs.js";
import { addAgents, shell, write } from "../test/support/agents/team.js";
import { call } from "../test/support/model.js";
import { until } from "../test/support/scratch.js";
import { runDemo, show, step } from "./run-demo.js";

const PATIENCE_MS = 300_000;
const ROUTES = { claude: "login", codex: "orders", gemini: "health" };
const PROJECT = {
  "package.json": '{ "type": "module", "scripts": { "test": "node check.js" } }\n',
  "check.js": `import { readdirSync, readFileSync } from "node:fs";
const routes = readdirSync(".").filter((file) => file.endsWith(".route")).map((file) => readFileSync(file, "utf8").trim());
process.exitCode = routes.every((route) => route.startsWith("/")) ? 0 : 1;
console.log(\`Routes: \${routes.join(" ")}\`);
`,
};

const { skip } = await isolate();
if (skip) {
  console.error(`This example ${skip}.`);
  process.exit(1);
}

await runDemo("an OpenCode lead with workers of three other makers", async (world) => {
  const directory = await world.project("shop");
  for (const [file, text] of Object.entries(PROJECT)) await writeFile(join(directory, file), text);
  await world.git(directory, "add", "--all");
  await world.git(directory, "commit", "--message", "Add the test of the routes");
  const { env } = await addAgents(world);
  const host = await world.host("shop", { directory, env, options: { name: "lead" } });
  const session = await host.createSession({ title: "Add three routes" });
  const lead = { name: "lead" };
  const use = async (tool: string, args: object) => JSON.parse(await host.callTool(session, tool, args));

  step("Three todos");
  for (const route of Object.values(ROUTES)) await use("taskTodos", { action: "add", content: `Add /${route}` });
  const { todos } = await use("taskTodos", { action: "list" });
  show(lead, "taskTodos", todos.map(({ id, content }) => `${id}: ${content}`).join("\n"));

  step("One worker for each, in a worktree of its own");
  const spawns = CLIS.map((cli, index) => {
    const [{ id }, route] = [todos[index], ROUTES[cli]];
    const prompt = [
      call("taskTodos", { action: "claim", id }),
      write(cli, `${route}.route`, `/${route}`),
      shell(cli, `git add ${route}.route && git commit -m "Add /${route}"`),
      call("taskTodos", { action: "update", id, status: "completed" }),
    ].join("\n");
    show(lead, `spawn_agent {cli: "${cli}", land: true} for ${id}`);
    return call("spawn_agent", { name: cli, cli, prompt, land: true });
  });
  await host.prompt(session, spawns.join("\n"));
  for (const { output } of (await host.transcript(session)).flatMap(({ tools }) => tools).slice(-CLIS.length))
    assert.ok(JSON.parse(output).success, output);

  step("The reports");
  for (const cli of CLIS) {
    const isReport = (text: string) => text.includes(`from "${cli}"`) && text.includes("Your worker");
    const find = () =>
      world.model
        .listRequests(session)
        .at(-1)
        ?.messages.find(({ text }) => isReport(text))?.text;
    const report = await until(find, `the report of ${cli}`, PATIENCE_MS);
    show({ name: cli }, "reports", /Your worker.*?(?=\n-----)/s.exec(report)?.[0]);
    assert.match(report, /has finished.*Its work has landed.*1 commit \(\w+\), 1 file changed.*It completed/s);
  }
  await host.idle(session);
  const board = await use("taskTodos", { action: "list" });
  assert.deepEqual([board.completed, board.landed], [3, 3]);
  show(lead, "taskTodos", `${board.completed} completed, ${board.landed} landed`);

  step("Your branch");
  const { stdout } = await promisify(execFile)("npm", ["test", "--silent"], { cwd: directory, env: world.env });
  assert.match(stdout, /\/health \/login \/orders/);
  show({ name: "you" }, "npm test", stdout);
  const log = await world.git(directory, "log", "--no-merges", "--format=%s", "-3");
  for (const route of Object.values(ROUTES)) assert.match(log, new RegExp(`^Add /${route}$`, "m"));
  show({ name: "you" }, "git log", log);
  return "The work of Claude Code, Codex CLI and Gemini CLI is on your branch, and passes its test.";
});
