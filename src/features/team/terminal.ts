import type { TerminalEnv, TerminalParts } from "../../api/terminal.js";
import { getProcessSlot } from "../../util/process-slot.js";
import { COMMANDS } from "../messaging/commands.js";
import { showPeers } from "./dialogs.js";
import { announceNeeds, type KnownNeeds } from "./notices.js";

export function startTerminal(env: TerminalEnv): TerminalParts {
  const { screen } = env;
  // A host may reload this entry when its server restarts.
  const known = getProcessSlot("known-needs", (): KnownNeeds => new Map());
  const names = ["peers", "list-agents", "peers-send"];
  return {
    commands: COMMANDS.filter(({ name }) => names.includes(name)),
    async run({ name, words }) {
      if (!screen.dialogs || !env.view || words.trim() !== "") return undefined;
      return showPeers(env, screen.dialogs, env.view, name === "peers-send");
    },
    onView: (view) => announceNeeds(view, known, screen),
  };
}
