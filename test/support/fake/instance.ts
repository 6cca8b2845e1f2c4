/** What OpenCode keeps for one directory: its config, its plugins, its open prompts and its running turns. */
import { execFile } from "node:child_process";
import { createRequire } from "node:module";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";
import type { Hooks } from "@opencode-ai/plugin";
import { type AgentsConfig, listAgents } from "./agents.js";
import { Permissions } from "./permissions.js";
import type { Store } from "./store.js";
import { Turns } from "./turns.js";

interface ModelConfig {
  limit: { context: number; output: number };
  /** Dollars for a million tokens. */
  cost?: { input: number; output: number };
}

interface Config extends AgentsConfig {
  /** "provider/model" */
  model: string;
  provider: Record<string, { options: { baseURL: string }; models: Record<string, ModelConfig> }>;
  plugin?: (string | [spec: string, options: object])[];
  command?: Record<string, { template: string }>;
}

export class Instance {
  readonly directory: string;
  readonly store: Store;
  readonly config: Config;
  readonly permissions = new Permissions((type, properties) => this.emit(type, properties));
  readonly turns = new Turns(this);
  readonly plugins: Hooks[] = [];
  /** The top of the repository, or "/" outside one. */
  worktree = "/";

  constructor(directory: string, store: Store, config: Config) {
    this.directory = directory;
    this.store = store;
    this.config = config;
  }

  /** Loads each plugin through the `main` of its package, or from the file that its spec names. */
  async load(client: unknown) {
    const { directory } = this;
    this.worktree = await promisify(execFile)("git", ["rev-parse", "--show-toplevel"], { cwd: directory }).then(
      ({ stdout }) => stdout.trim(),
      () => "/",
    );
    for (const listed of this.config.plugin ?? []) {
      const [spec, options] = typeof listed === "string" ? [listed] : listed;
      const entry = await import(pathToFileURL(createRequire(import.meta.url).resolve(fileURLToPath(spec))).href);
      this.plugins.push(await entry.default.server({ client, directory, worktree: this.worktree }, options));
    }
    await this.callHook("config", this.config);
  }

  async callHook(name: keyof Hooks, ...args: unknown[]) {
    for (const hooks of this.plugins) await (hooks[name] as (...args: unknown[]) => unknown)?.(...args);
  }

  /** Plugins get a copy, and nobody waits for them. */
  emit(type: string, properties: object) {
    for (const hooks of this.plugins) void hooks.event?.({ event: structuredClone({ type, properties }) as never });
  }

  getAgent(name: string) {
    const agent = listAgents(this.config).find((one) => one.name === name);
    if (!agent) throw new Error(`Agent not found: "${name}"`);
    return agent;
  }

  async dispose() {
    await this.callHook("dispose");
    this.plugins.length = 0;
    await Promise.all(this.turns.listBusy().map((id) => this.turns.abort(id)));
  }
}
