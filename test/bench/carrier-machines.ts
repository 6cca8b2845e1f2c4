/** Each end is a machine of its own, and they share only the NATS server. */
import { join } from "node:path";
import { meshCarrier } from "./carrier-peermesh.js";

export const carrier = meshCarrier(({ folder, natsUrl }, machine) => ({
  storageDir: join(folder, machine),
  nats: { url: natsUrl, machine, trust: ["out"] },
}));
