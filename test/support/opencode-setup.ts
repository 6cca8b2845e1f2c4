/** Where OpenCode is, and how version 1 runs offline. */
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { locateProgram } from "../../scripts/programs.mjs";
import { type HostOptions, MODELS, type Version } from "./host.js";
import { PRICES } from "./model.js";
import type { World } from "./world.js";

/** This checkout as a plugin spec. */
export const PLUGIN = new URL("../..", import.meta.url).href.replace(/\/$/, "");

export const binary = (version: Version = 1): string => locateProgram(`opencode${version}`);

/** Makes a config folder look as if OpenCode had installed its SDK there, so that it installs nothing. */
export async function seedConfigFolder(folder: string) {
  const dependencies = { "@opencode-ai/plugin": "*" };
  await mkdir(join(folder, "node_modules"), { recursive: true });
  await writeFile(join(folder, "package.json"), JSON.stringify({ dependencies }));
  await writeFile(join(folder, "package-lock.json"), JSON.stringify({ packages: { "": { dependencies } } }));
}

function config(world: World, { plugin = PLUGIN, options = {}, ask = [], deny, config }: HostOptions) {
  const model = { tool_call: true, limit: { context: 1_000_000, output: 8_000 } };
  return {
    enabled_providers: ["scripted"],
    provider: {
      scripted: {
        npm: "@ai-sdk/openai-compatible",
        options: { baseURL: world.model.url, apiKey: "none" },
        models: Object.fromEntries(MODELS.map((id) => [id, id === "other" ? { ...model, cost: PRICES } : model])),
      },
    },
    model: `scripted/${MODELS[0]}`,
    small_model: `scripted/${MODELS[0]}`,
    // File snapshots run git several times a step; undoing messages works without them.
    snapshot: false,
    permission: {
      ...Object.fromEntries(ask.map((tool) => [tool === "shell" ? "bash" : tool, "ask"])),
      ...(deny && { bash: Object.fromEntries([["*", "allow"], ...deny.map((pattern) => [pattern, "deny"])]) }),
    },
    ...(plugin && { plugin: [[plugin, options]] }),
    ...config,
  };
}

/** The whole environment of an OpenCode 1 process, its config included. */
export function environment(world: World, options: HostOptions): Record<string, string> {
  return {
    ...world.env,
    OPENCODE_DISABLE_MODELS_FETCH: "1",
    OPENCODE_DISABLE_AUTOUPDATE: "1",
    OPENCODE_DISABLE_DEFAULT_PLUGINS: "1",
    OPENCODE_DISABLE_LSP_DOWNLOAD: "1",
    OPENCODE_CONFIG_CONTENT: JSON.stringify(config(world, options)),
    ...options.env,
  };
}
