import { addCliCommand } from "../../api/cli-command.js";
import { JSON_HELP, loadOnUse } from "../../api/cli-output.js";
import type { Feature } from "../../api/feature.js";

/** Shows what the peers are doing: notes in every list of peers, `peermesh list`, `peermesh log` and `peermesh watch`. */
export const monitor: Feature = {
  start: ({ options }) => ({
    describePeers: async (peers, project) => (await import("./presence.js")).readPresence(peers, project),
    watchPeerNotes: options.toolsets.includes("team")
      ? async (project, onChange) => (await import("./presence.js")).watchPresence(project, onChange)
      : undefined,
  }),
  addCliCommands(program, host) {
    addCliCommand(program, {
      name: "list",
      group: "watch",
      description: "list the peers that are online, first those who need you",
      example: "peermesh list --all",
    })
      .option("--all", "offline ones too")
      .option("--json", JSON_HELP)
      .action(loadOnUse(async () => (await import("./list.js")).list));
    addCliCommand(program, {
      name: "log",
      group: "watch",
      description: "show the latest messages of all peers as threads, with their statuses",
      example: "peermesh log --follow --peer backend",
    })
      .option("--follow", "go on printing messages and changes of status")
      .option("--grep <text>", "only threads that contain this text, ignoring case")
      .option("--peer <name>", "only threads that this name or id takes part in")
      .option("--json", "print JSON; with --follow, one object a line")
      .action(loadOnUse(async () => (await import("./log.js")).log));
    addCliCommand(program, {
      name: "watch",
      group: "watch",
      description: "show who needs you in this project, and peek, write, accept mail, stop and land",
      example: "peermesh watch",
    })
      .option("--all", "the peers of other projects too")
      .action(loadOnUse(async () => (await import("./watch.js")).watch.bind(undefined, host)));
  },
};
