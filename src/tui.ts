import type { TuiPluginModule } from "@opencode-ai/plugin/tui";
import { tui } from "./hosts/opencode1/tui.js";

const plugin: TuiPluginModule = { id: "opencode-peermesh", tui };

export default plugin;
