/**
 * Peermesh in a host that is slow to start a turn: it waits while the file `hold` is in HOME. The file `late` is there
 * from the start of that wait to the end of the turn.
 */
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import peermesh from "../../../../dist/server.js";

const inHome = (name) => `${process.env.HOME}/${name}`;
const noteEnd = () => rmSync(inHome("late"), { force: true });

/** Returns whether it has waited. */
async function hold() {
  if (!existsSync(inHome("hold"))) return false;
  writeFileSync(inHome("late"), "");
  while (existsSync(inHome("hold"))) await sleep(20);
  return true;
}

export default {
  id: "slow",
  async server(input, options) {
    const hooks = await peermesh.server(input, options);
    let late;
    return {
      ...hooks,
      async "chat.message"(place, output) {
        // A wake has no parts.
        const startsTurn = output.parts.length === 0 || output.parts[0].text.startsWith('You are "');
        if (startsTurn && (await hold())) late = place.sessionID;
        await hooks["chat.message"](place, output);
      },
      async event({ event }) {
        await hooks.event({ event });
        if (event.properties?.status?.type === "idle" && event.properties.sessionID === late) noteEnd();
      },
    };
  },
  setup(context) {
    const { session } = context;
    const delay = (name) => async (input) => {
      const isLate = input.resume && (await hold());
      const result = await session[name](input);
      if (isLate) void session.wait({ sessionID: input.sessionID }).finally(noteEnd);
      return result;
    };
    const slow = session && { ...session, prompt: delay("prompt"), synthetic: delay("synthetic") };
    return peermesh.setup({ ...context, session: slow });
  },
};
