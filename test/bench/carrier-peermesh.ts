/** The built library, with its defaults but for the rate limits. A send counts once it says `delivered`. */
import { type Client, type JoinOptions, join } from "opencode-peermesh/client";
import type { Carrier, Place } from "./carrier.js";

export const UNTHROTTLED = { sendRatePerMin: 1e9, recvRatePerMin: 1e9 };

export function meshCarrier(optionsOf: (place: Place, name: string) => JoinOptions): Carrier {
  let me: Client | undefined;
  return {
    async receive(place, onText) {
      await me?.close();
      me = await join({ name: "in", ...optionsOf(place, "in"), ...UNTHROTTLED, onMessage: ({ text }) => onText(text) });
    },

    async sender(place) {
      await me?.close();
      me = await join({ name: "out", ...optionsOf(place, "out"), ...UNTHROTTLED });
      return async (text) => {
        const { status, detail } = await me.send("in", text);
        if (status !== "delivered") throw new Error(`${status}: ${detail}`);
      };
    },
  };
}

export const carrier = meshCarrier(({ folder }) => ({ storageDir: folder }));
