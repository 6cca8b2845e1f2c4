/** The tools that the model is offered: a few of OpenCode's own, and those of the plugins. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, relative, resolve } from "node:path";
import type { z } from "zod";
import { toJsonSchema } from "../json-schema.js";
import type { Instance } from "./instance.js";
import type { Question } from "./permissions.js";

interface Context {
  sessionID: string;
  callID: string;
  directory: string;
  worktree: string;
  abort: AbortSignal;
  ask(question: Question): Promise<void>;
}

interface Result {
  output: string;
  metadata?: object;
}

export interface Tool {
  name: string;
  description: string;
  parameters: object;
  execute(args: unknown, context: Context): Promise<Result>;
}

type StockTool = (args: Record<string, string>, context: Context, instance: Instance) => Promise<Result>;

const STOCK_TOOLS: Record<string, StockTool> = {
  async read({ filePath }, context) {
    return { output: await readFile(await allowFile("read", filePath, context), "utf8") };
  },

  async write({ filePath, content }, context) {
    const path = await allowFile("edit", filePath, context);
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, content);
    return { output: "Wrote file successfully." };
  },

  async edit({ filePath, oldString, newString }, context) {
    const path = await allowFile("edit", filePath, context);
    const before = await readFile(path, "utf8");
    if (!before.includes(oldString)) throw new Error("Could not find oldString in the file.");
    const after = before.replace(oldString, () => newString);
    await writeFile(path, after);
    return { output: "Edit applied successfully." };
  },

  /** The rules see the command line whole. OpenCode would split it into its commands. */
  async bash({ command, timeout = 120_000 }, { sessionID, callID, directory: cwd, abort, ask }, instance) {
    await ask({ permission: "bash", patterns: [command], always: [command] });
    const env = { ...process.env };
    await instance.callHook("shell.env", { cwd, sessionID, callID }, { env });
    const child = spawn("bash", ["-c", command], { cwd, env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
    const chunks: Buffer[] = [];
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => chunks.push(chunk));
    const kill = () => process.kill(-child.pid, "SIGKILL");
    const timer = setTimeout(kill, Number(timeout));
    abort.addEventListener("abort", kill);
    const [exit] = await once(child, "close").finally(() => {
      clearTimeout(timer);
      abort.removeEventListener("abort", kill);
    });
    return { output: Buffer.concat(chunks).toString(), metadata: { exit } };
  },

  async task({ prompt, description, subagent_type: agent }, { sessionID, directory, abort }, { store, turns }) {
    const { id } = store.create({ title: description, parentID: sessionID, directory });
    abort.addEventListener("abort", () => void turns.abort(id));
    const { providerID, id: modelID } = store.get(sessionID).model;
    const model = { providerID, modelID };
    const { parts } = await turns.prompt(id, { agent, model, parts: [{ type: "text", text: prompt }] });
    return { output: parts.findLast(({ type }) => type === "text")?.text ?? "" };
  },
};

async function allowFile(permission: string, given: string, { directory, worktree, ask }: Context) {
  const path = resolve(directory, given);
  await ask({ permission, patterns: [relative(worktree, path)], always: ["*"] });
  return path;
}

export function listTools(instance: Instance): Tool[] {
  const stock = Object.entries(STOCK_TOOLS).map(([name, run]) => ({
    name,
    description: name,
    parameters: { type: "object" },
    execute: (args, context) => run(args, context, instance),
  }));
  const added = instance.plugins
    .flatMap((hooks) => Object.entries(hooks.tool ?? {}))
    .map(([name, { description, args, execute }]) => ({
      name,
      description,
      parameters: toParameters(args),
      // Arguments reach a plugin's tool unchecked and without defaults.
      async execute(given, context) {
        const result = await execute(given, context);
        return typeof result === "string" ? { output: result } : result;
      },
    }));
  return [...stock, ...added];
}

function toParameters(args: z.ZodRawShape) {
  const { $schema, ...parameters } = toJsonSchema(args);
  return parameters;
}
