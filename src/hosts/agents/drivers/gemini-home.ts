/** Gemini CLI takes no hooks or servers as arguments. So a worker has a home of its own, linked to the user's. */
import { mkdir, readdir, readFile, symlink } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { type ParseError, parse } from "jsonc-parser";
import { stringify } from "smol-toml";
import { writeAtomic } from "../../../storage/atomic-file.js";
import { tolerate } from "../../../util/errors.js";
import { isFields } from "../../../util/json.js";
import { CALL_SECONDS, HOOK_SECONDS, type RunSetup, SERVER } from "../driver.js";

/** The worker has its own settings and history, and no extensions or subagents. */
const NOT_LINKED = /^(settings\.json|projects\.json|tmp$|history$|extensions$|agents$)/;

type Fields = Record<string, unknown>;

const toFields = (value: unknown): Fields => (isFields(value) ? value : {});

async function readSettings(file: string): Promise<Fields> {
  const text = (await tolerate(readFile(file, "utf8"), "ENOENT", "ENOTDIR")) ?? "";
  const errors: ParseError[] = [];
  const settings: unknown = parse(text.replace(/^\uFEFF/, ""), errors, { allowEmptyContent: true });
  if (errors.length > 0) throw new Error(`${file} is not valid JSON. Correct it`);
  return toFields(settings);
}

/** A project's settings outrank those in the home folder. */
async function checkProject(directory: string): Promise<void> {
  const file = join(directory, ".gemini", "settings.json");
  const { hooksConfig, mcpServers } = await readSettings(file);
  if (toFields(hooksConfig).enabled === false)
    throw new Error(`${file} turns hooks off, so the worker's rights cannot be enforced. Remove hooksConfig.enabled`);
  if (toFields(mcpServers)[SERVER])
    throw new Error(`the server "${SERVER}" in ${file} would replace the worker's. Move it to your own settings`);
}

/** An organization's settings outrank all others. */
export async function allowsHooks(): Promise<boolean> {
  const folder = process.platform === "darwin" ? "/Library/Application Support/GeminiCli" : "/etc/gemini-cli";
  const file = process.env.GEMINI_CLI_SYSTEM_SETTINGS_PATH || join(folder, "settings.json");
  return toFields((await readSettings(file)).hooksConfig).enabled !== false;
}

function addOwnSettings(user: Fields, { server, hook, gate }: RunSetup): Fields {
  const hooks = { ...toFields(user.hooks) };
  // What `peermesh install` has added serves the user's own sessions.
  const isOthers = (group: unknown): boolean => !JSON.stringify(group).includes(`"name":"${SERVER}`);
  for (const [event, groups] of Object.entries(hooks))
    if (Array.isArray(groups)) hooks[event] = groups.filter(isOthers);
  for (const [event, command] of Object.entries({ BeforeAgent: hook, BeforeTool: gate, AfterTool: hook })) {
    const own = { hooks: [{ type: "command", command, timeout: HOOK_SECONDS * 1000 }] };
    hooks[event] = [hooks[event] ?? [], own].flat();
  }
  return {
    ...user,
    hooks,
    hooksConfig: { ...toFields(user.hooksConfig), enabled: true },
    mcpServers: { [SERVER]: { ...server, timeout: CALL_SECONDS * 1000 } },
  };
}

/** Returns the worker's home, and the policies to load. The hook before a tool decides on each call of `tools`. */
export async function prepareHome(setup: RunSetup, tools: string[]): Promise<{ home: string; policies: string[] }> {
  const userHome = resolve(process.env.GEMINI_CLI_HOME || homedir());
  const home = join(setup.folder, "home");
  const [source, target] = [join(userHome, ".gemini"), join(home, ".gemini")];
  await checkProject(setup.directory);
  await mkdir(target, { recursive: true });
  const names = ((await tolerate(readdir(source), "ENOENT")) ?? []).filter((name) => !NOT_LINKED.test(name));
  for (const path of [".env", ...names.map((name) => join(".gemini", name))])
    await tolerate(symlink(join(userHome, path), join(home, path)), "EEXIST");
  const settings = addOwnSettings(await readSettings(join(source, "settings.json")), setup);
  await writeAtomic(join(target, "settings.json"), JSON.stringify(settings), { sync: false });
  // The lowest priority, so that a rule of the user's which denies still holds.
  const allow = { decision: "allow", priority: 0 };
  const rule = [
    { toolName: tools, allowRedirection: true, ...allow },
    { mcpName: SERVER, toolName: "*", ...allow },
    {
      toolName: ["invoke_agent", "google_web_search", "web_fetch", "enter_plan_mode"],
      decision: "deny",
      priority: 999,
    },
  ];
  const policy = join(setup.folder, "policy.toml");
  await writeAtomic(policy, stringify({ rule }), { sync: false });
  return { home, policies: [policy, join(source, "policies")] };
}
