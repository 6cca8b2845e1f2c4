/** What `peermesh hook` asks of the server, over the server's socket. */
import { z } from "zod";

/** Gives the text for the model, or "". */
export const OFFER = "hookOffer";
/** Says that the text of this connection's offer was written out. */
export const WRITTEN = "hookWritten";

export const hookCall = z.object({
  /** `prompt` is a person's; `wait` lasts until the agent is idle and has mail that may wake it. */
  moment: z.enum(["prompt", "step", "end", "wait"]),
  bytes: z.int().positive(),
  /** The turn has already been made to go on by a hook. */
  continued: z.boolean(),
});

export type HookCall = z.infer<typeof hookCall>;
