/** One end of a hop. Each text carries the time of its send call, on the monotonic clock that both processes share. */
import { setTimeout as sleep } from "node:timers/promises";
import { type Carrier, MESSAGE_BYTES } from "./carrier.js";

export interface Run {
  count: number;
  inFlight: number;
  /** Moves both ends, warm as they are, to this new folder first. */
  folder?: string;
  /** After each acknowledgement, so that the next message meets a carrier at rest. */
  pauseMs?: number;
}

const [name, role, place] = process.argv.slice(2);
const { carrier }: { carrier: Carrier } = await import(`./carrier-${name}.js`);
const now = () => Number(process.hrtime.bigint()) / 1e6;
const tell = (value: object) => process.send?.(value);
process.on("disconnect", () => process.exit());

if (role === "in") {
  let [expected, first, delays] = [0, 0, [] as number[]];
  const onText = (text: string) => {
    const [at, sent] = [now(), Number(text)];
    if (delays.push(at - sent) === 1) first = sent;
    if (delays.length === expected) tell({ delays, ms: at - first, rss: process.memoryUsage.rss() });
  };
  await carrier.receive(JSON.parse(place), onText);
  process.on("message", async ({ count, folder }: Run) => {
    if (folder) await carrier.receive({ ...JSON.parse(place), folder }, onText);
    [expected, delays] = [count, []];
    tell({});
  });
} else {
  let send = await carrier.sender(JSON.parse(place));
  process.on("message", async ({ count, inFlight, pauseMs, folder }: Run) => {
    if (folder) send = await carrier.sender({ ...JSON.parse(place), folder });
    let left = count;
    const lane = async () => {
      while (left-- > 0) {
        await send(String(now()).padEnd(MESSAGE_BYTES));
        if (pauseMs) await sleep(pauseMs);
      }
    };
    await Promise.all(Array.from({ length: inFlight }, lane));
    tell({});
  });
}
tell({});
