/** What `doctor --fix` may change in other programs' settings. It only restores what the user once installed. */
import { isDeepStrictEqual } from "node:util";
import { getNodeValue } from "jsonc-parser";
import { tryRealpath } from "../../../storage/paths.js";
import { editHooks } from "../install/agent.js";
import type { Layout } from "../install/agent-clis.js";
import { AgentSettings } from "../install/agent-settings.js";
import { addHooks } from "../install/hook-entries.js";
import { planFolder } from "../install/opencode.js";
import { readConfig } from "../install/opencode-config.js";
import { IS_IN_NPX_CACHE, THIS_COPY } from "../install/plugin-spec.js";
import { addServer } from "../install/server-entry.js";
import { changeSettings } from "../install/settings-file.js";
import type { Repair } from "./finding.js";

/** `install`, if that would replace no copy that exists, change no option, and turn on nothing that is off. */
export async function findOpenCodeRepair(folder: string): Promise<Repair | undefined> {
  const [server, tui] = await Promise.all([readConfig("server", folder), readConfig("tui", folder)]);
  const options = server.ours.map((listing) => listing.options && getNodeValue(listing.options));
  if (IS_IN_NPX_CACHE || options.length === 0 || !options.every((one) => isDeepStrictEqual(one, options[0])))
    return undefined;
  const here = await tryRealpath(THIS_COPY);
  for (const { source } of [...server.ours, ...tui.ours]) {
    const isReplaceable = source.copy ? (await tryRealpath(source.copy.folder)) === here : source.gone;
    if (!isReplaceable) return undefined;
  }
  if ((await planFolder(folder)).warnings.length > 0) return undefined;
  return {
    key: folder,
    async run() {
      const changed = await changeSettings(planFolder(folder).then(({ changes }) => changes));
      return `Listed ${THIS_COPY} in ${changed.join(" and ")}. Restart OpenCode to load it.`;
    },
  };
}

const AGENT_EDITS = {
  server: { what: "server entry", edit: async (settings: AgentSettings) => addServer(settings) },
  hooks: { what: "hooks", edit: (settings: AgentSettings) => editHooks(settings, addHooks) },
};

/** Unlike `install`, it adds no rule that allows a tool: the user may have taken that out. */
export function createAgentRepair(layout: Layout, part: keyof typeof AGENT_EDITS): Repair | undefined {
  if (IS_IN_NPX_CACHE) return undefined;
  const { what, edit } = AGENT_EDITS[part];
  const plan = async () => {
    const settings = await AgentSettings.read(layout);
    await edit(settings);
    return settings.planInstall();
  };
  return {
    key: `${layout.cli} ${part}`,
    async run() {
      await changeSettings(plan());
      return `Wrote the ${what} of peermesh again, for ${THIS_COPY}. Restart ${layout.title}.`;
    },
  };
}
