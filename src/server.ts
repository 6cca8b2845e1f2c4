import type { PluginModule } from "@opencode-ai/plugin";
import { server } from "./hosts/opencode/v1/plugin.js";
import { setup } from "./hosts/opencode/v2/plugin.js";

const plugin: PluginModule & { setup: typeof setup } = { id: "opencode-peermesh", server, setup };

export default plugin;
