import { z } from "zod";
import { defineTool, type Tool } from "../../api/tool.js";
import { MAX_WAIT_SECONDS } from "../../mesh/send-request.js";
import { systemClock } from "../../util/async.js";
import type { McpPeer } from "./peer.js";

/** Clients cut a long result short, and what they cut would count as delivered. */
const READ_BYTES = 9500;

/** `findMail` rejects if the mail is not for the caller. */
export function createReadTool(findMail: (signal: AbortSignal) => Promise<NonNullable<McpPeer["mail"]>>): Tool {
  return defineTool({
    name: "read_messages",
    effect: "track",
    format: "text",
    description: "Get the messages that other agents have sent you. Each is given once.",
    args: { wait_seconds: z.number().min(0).max(MAX_WAIT_SECONDS).optional().describe("Wait this long for the first") },
    async run({ wait_seconds: seconds = 0 }, { signal, kept }) {
      const { consumer, onRead } = await findMail(signal);
      onRead();
      const timeUp = new AbortController();
      const cancel = systemClock.after(seconds * 1000, () => timeUp.abort());
      const over = AbortSignal.any([signal, timeUp.signal]);
      while (seconds > 0 && !over.aborted && !consumer.hasMail) await consumer.until(() => consumer.hasMail, over);
      cancel();
      if (signal.aborted || !consumer.hasMail)
        return seconds > 0 ? `No message came within ${seconds} s.` : "No messages.";
      const batch = await consumer.take(READ_BYTES, true);
      void kept().then(batch.settle);
      return batch.text;
    },
  });
}
