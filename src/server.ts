import type { PluginModule } from "@opencode-ai/plugin";
import { server } from "./hosts/opencode1/plugin.js";

const plugin: PluginModule = { id: "opencode-peermesh", server };

export default plugin;
