/** Where OpenCode is, and how version 1 runs offline. */
import { existsSync, statSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { type HostOptions, MODELS, type Version } from "./host.js";
import { PRICES } from "./model.js";
import type { World } from "./world.js";

/** This checkout as a plugin spec. */
export const PLUGIN = new URL("../..", import.meta.url).href.replace(/\/$/, "");

/** Found by package, because `.bin/opencode` belongs to whichever major version was installed last. */
export function binary(version: Version = 1) {
  const [name, stem] = version === 1 ? ["opencode-ai", "opencode"] : ["@opencode/cli", "@opencode/cli"];
  const manifest = createRequire(import.meta.url).resolve(`${name}/package.json`);
  const installed = join(dirname(manifest), "bin", "opencode.exe");
  // Until the package's postinstall has run, this file is a short script that only prints an error.
  if (existsSync(installed) && statSync(installed).size > 1_000_000) return installed;
  const platform = `${stem}-${process.platform}-${process.arch}`;
  const folders = createRequire(manifest).resolve.paths(platform) ?? [];
  const found = [`${platform}-baseline`, platform, `${platform}-baseline-musl`, `${platform}-musl`]
    .flatMap((name) => folders.map((folder) => join(folder, name, "bin", "opencode")))
    .find(existsSync);
  if (!found) throw new Error(`Neither ${name} nor ${platform} has a binary. Run npm install with optional packages.`);
  return found;
}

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
