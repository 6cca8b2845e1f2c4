/** The model requests that 30 messages to one idle session cost, with a model that answers at once. */
import assert from "node:assert/strict";
import type { Version } from "../support/host.js";
import { agent, type Client, client } from "../support/mesh.js";
import { World } from "../support/world.js";
import type { Row } from "./row.js";

const MESSAGES = 30;
const ROUNDS = 3;
const MOST_REQUESTS = 3;

type Send = (bot: Client, to: string, texts: string[]) => Promise<string[]>;

const atOnce: Send = (bot, to, texts) => Promise.all(texts.map((text) => bot.post(to, text)));

/** Each send waits for `delivered`, so the recipient never sees more than one message coming. */
const inTurn: Send = async (bot, to, texts) => {
  const ids: string[] = [];
  for (const text of texts) ids.push(await bot.post(to, text));
  return ids;
};

export async function measureBurst(version: Version): Promise<Row> {
  const world = await World.create();
  try {
    const host = await world.host("to", { version });
    const countRequests = async (send: Send): Promise<number> => {
      const [bot, { session, id }] = [await client(world), await agent(host)];
      const before = world.model.listRequests(session).length;
      const texts = Array.from({ length: MESSAGES }, (_, n) => `<note ${n}>`);
      for (const sent of await send(bot, id, texts)) await bot.seen(sent);
      await host.idle(session);
      const requests = world.model.listRequests(session).slice(before);
      assert.deepEqual(requests.at(-1)?.userText.match(/<note \d+>/g), texts);
      return requests.length;
    };
    const counts = { atOnce: [] as number[], inTurn: [] as number[] };
    for (let round = 0; round < ROUNDS; round++) {
      counts.atOnce.push(await countRequests(atOnce));
      counts.inTurn.push(await countRequests(inTurn));
    }
    return {
      measure: `OpenCode ${version}: model requests for a burst of ${MESSAGES} messages`,
      ours: Math.max(...counts.atOnce, ...counts.inTurn),
      base: MOST_REQUESTS,
      baseline: "the limit",
      unit: "requests",
      target: { atMost: 1 },
      note: `${counts.atOnce.join(", ")} when sent at once, and ${counts.inTurn.join(", ")} when sent one after another`,
    };
  } finally {
    await world.close();
  }
}
