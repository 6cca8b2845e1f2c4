import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { fileURLToPath } from "node:url";
import type { Place } from "./carrier.js";
import type { Run } from "./hop-end.js";

export type Pair = Awaited<ReturnType<typeof startPair>>;

function word(end: ChildProcess) {
  return new Promise<{ delays: number[]; ms: number; rss: number }>((resolve, reject) => {
    const ended = () => reject(new Error("one end of a hop has exited"));
    end.once("exit", ended).once("message", (value: never) => {
      end.off("exit", ended);
      resolve(value);
    });
  });
}

/** Starts both ends of a carrier. */
export async function startPair(carrier: string, place: Place) {
  mkdirSync(place.folder, { recursive: true });
  const start = async (role: string) => {
    const program = fileURLToPath(new URL("hop-end.ts", import.meta.url));
    const end = fork(program, [carrier, role, JSON.stringify(place)], { env: { HOME: place.folder } });
    await word(end);
    return end;
  };
  const receiver = await start("in");
  const sender = await start("out");
  return {
    async run(run: Run) {
      receiver.send(run);
      await word(receiver);
      sender.send(run);
      const [{ delays, ms, rss }] = await Promise.all([word(receiver), word(sender)]);
      return { delays, rate: (run.count / ms) * 1000, rss };
    },
    async stop() {
      for (const end of [sender, receiver]) {
        end.disconnect();
        await once(end, "exit");
      }
    },
  };
}
