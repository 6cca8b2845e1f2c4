/** The built library, with its defaults but for the rate limits. A send counts once it says `delivered`. */
import { type Client, join } from "opencode-peermesh/client";
import type { Carrier } from "./carrier.js";

const UNTHROTTLED = { sendRatePerMin: 1e9, recvRatePerMin: 1e9 };

let me: Client | undefined;

export const carrier: Carrier = {
  async receive({ folder }, onText) {
    await me?.close();
    me = await join({ name: "in", storageDir: folder, ...UNTHROTTLED, onMessage: ({ text }) => onText(text) });
  },

  async sender({ folder }) {
    await me?.close();
    me = await join({ name: "out", storageDir: folder, ...UNTHROTTLED });
    return async (text) => {
      const { status, detail } = await me.send("in", text);
      if (status !== "delivered") throw new Error(`${status}: ${detail}`);
    };
  },
};
