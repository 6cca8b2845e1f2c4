/** The product with one more feature, which appends each HostEvent to events.jsonl in HOME, one JSON value a line. */
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { features } from "../../../src/features/index.ts";
import { startServer } from "../../../src/hosts/opencode/v1/plugin.ts";
import { setup } from "../../../src/hosts/opencode/v2/plugin.ts";

const recorder = {
  start({ sessions }) {
    const file = join(process.env.HOME, "events.jsonl");
    const record = (event) => appendFileSync(file, `${JSON.stringify(event)}\n`);
    return {
      onEvent(event) {
        record(event);
        if (event.type === "turnEnded")
          void sessions.readUsage(event.sessionId).then((usage) => record({ ...event, type: "usageRead", usage }));
      },
    };
  },
};

export default {
  id: "opencode-peermesh",
  server: (input, options) => startServer([...features, recorder], input, options),
  setup: (context) => setup([...features, recorder], context),
};
