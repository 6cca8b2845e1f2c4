/** What the hook of release 0.1.0 asks of a server, over the mesh. It names no session. */
import { z } from "zod";

/** Gives the text for the model, or "". */
export const OFFER = "hookOffer";
/** Says that the text of this connection's offer was written out. */
export const WRITTEN = "hookWritten";

export const offerRequest = z.object({
  /** `prompt` is user input. `wait` blocks until the agent is idle and has mail that may wake it. */
  moment: z.enum(["prompt", "step", "end", "wait"]),
  bytes: z.int().positive(),
  /** A hook has already extended this turn. */
  continued: z.boolean(),
});
