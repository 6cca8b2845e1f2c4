/** How OpenCode 2 runs offline. */
import { join } from "node:path";
import { type HostOptions, MODELS } from "./host.js";
import { PRICES } from "./model.js";
import { PLUGIN } from "./opencode-setup.js";
import type { World } from "./world.js";

/** Built-ins that would look for other hosts. */
const SWITCHED_OFF = ["-opencode.provider.*", "-opencode.websearch.*", "-opencode.wellknown"];

function config(world: World, { plugin = PLUGIN, options = {}, ask = [], deny = [], config }: HostOptions) {
  const model = { limit: { context: 1_000_000, output: 8_000 } };
  return {
    update: "disable",
    providers: {
      scripted: {
        package: "@opencode/ai/providers/openai-compatible",
        settings: { baseURL: world.model.url, apiKey: "none" },
        models: Object.fromEntries(MODELS.map((id) => [id, id === "other" ? { ...model, cost: PRICES } : model])),
      },
    },
    policies: [
      { action: "provider.use", resource: "*", effect: "deny" },
      { action: "provider.use", resource: "scripted", effect: "allow" },
    ],
    model: `scripted/${MODELS[0]}`,
    snapshots: false,
    permissions: [
      ...ask.map((action) => ({ action, resource: "*", effect: "ask" })),
      ...deny.map((resource) => ({ action: "shell", resource, effect: "deny" })),
    ],
    plugins: [...SWITCHED_OFF, ...(plugin ? [{ package: plugin, options }] : [])],
    ...config,
  };
}

/** The whole environment of an OpenCode 2 process, its config included. */
export function environment2(world: World, options: HostOptions): Record<string, string> {
  return {
    ...world.env,
    OPENCODE_DISABLE_MODELS_FETCH: "1",
    OPENCODE_DISABLE_AUTOUPDATE: "1",
    OPENCODE_DISABLE_DEFAULT_PLUGINS: "1",
    OPENCODE_DISABLE_LSP_DOWNLOAD: "1",
    OPENCODE_DISABLE_FREE_MODELS: "1",
    OPENCODE_DB: join(world.root, "opencode2.db"),
    OPENCODE_CONFIG_CONTENT: JSON.stringify(config(world, options)),
    ...options.env,
  };
}
