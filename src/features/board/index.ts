import type { Feature } from "../../api/feature.js";

/** `/peers-board`: the project's todos, for the user. */
export const board: Feature = {
  toolset: "state",
  start: ({ directory, sessions }) => ({
    commands: sessions && [
      {
        name: "peers-board",
        description: "The team's todos, their owners and what has landed",
        run: async (_, context) => (await import("./page.js")).showBoard(directory, (await context.caller()).me),
      },
    ],
  }),
};
