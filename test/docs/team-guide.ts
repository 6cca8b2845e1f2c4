/** The repository of the team guide, and the models of its planner, its lead and its two workers. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { VERSION } from "../support/host.js";
import type { Reply } from "../support/model.js";
import { formatPlan, isPlanner } from "../support/plan-steps.js";
import { until } from "../support/scratch.js";
import type { World } from "../support/world.js";
import { addRepository, followGuide, PATIENCE_MS, script } from "./reader.js";

export const SHOP = {
  "package.json": '{ "type": "module", "scripts": { "test": "node check.js" } }\n',
  "check.js": `import { readdirSync } from "node:fs";
const files = readdirSync(".").filter((file) => file.endsWith(".js") && file !== "check.js");
const routes = await Promise.all(files.map(async (file) => (await import(\`./\${file}\`)).route));
const bad = routes.find((route) => !route.startsWith("/"));
console.log(bad ? \`The route \${bad} must start with a slash.\` : \`All routes pass: \${routes.sort().join(" ")}\`);
process.exitCode = bad ? 1 : 0;
`,
  "home.js": 'export const route = "/";\n',
};

function commitRoute(name: string, route: string, message: string): Reply {
  const command = `echo 'export const route = "${route}";' > ${name}.js && git add ${name}.js && git commit -m "${message}"`;
  return VERSION === 1
    ? { tool: "bash", args: { command, description: message } }
    : { tool: "shell", args: { command } };
}

const claim = (id: string) => ({ tool: "taskTodos", args: { action: "claim", id } });
const complete = (id: string) => ({ tool: "taskTodos", args: { action: "update", id, status: "completed" } });
const spawn = (name: string, id: string) => ({ tool: "spawn_agent", args: { name, prompt: `Do ${id}.`, land: true } });

export async function followTeamGuide(world: World, folder?: string) {
  const shop = await addRepository(world, "shop", SHOP);
  const plan = formatPlan(["Add the login route"], ["Add the health route"]);
  world.model.rule((request) => (isPlanner(request) ? { text: plan } : undefined));
  script(world, "I have approved the plan", spawn("login", "todo-1"), spawn("health", "todo-2"), ({ userText }) => ({
    text: userText.split("Its work has landed").length > 2 ? "Both routes are on main." : "I am waiting for reports.",
  }));
  script(
    world,
    'You are "login"',
    claim("todo-1"),
    commitRoute("login", "/login", "Add the login route"),
    complete("todo-1"),
    {
      text: "The route is in login.js.",
    },
  );
  script(
    world,
    'You are "health"',
    claim("todo-2"),
    commitRoute("health", "health", "Add the health route"),
    complete("todo-2"),
    // The same order in every run.
    async () => {
      await until(() => existsSync(join(shop, "login.js")), "the login route to land", PATIENCE_MS);
      return { text: "The route is in health.js." };
    },
  );
  script(world, "must start with a slash", commitRoute("health", "/health", "Add the missing slash"), {
    text: "I have added the missing slash.",
  });
  await followGuide(world, "team.md", { folder });
}
