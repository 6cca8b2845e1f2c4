/** One session of a real OpenCode takes mail and sends mail at the same time, while its process is killed at random. */
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import type { Version } from "../support/host.js";
import { agent, client, stored } from "../support/mesh.js";
import { until } from "../support/scratch.js";
import { World } from "../support/world.js";
import type { Random } from "./random.js";

const LIMITS = { sendRatePerMin: 1e6, recvRatePerMin: 1e6, maxQueue: 1e6 };
const IN_FLIGHT = 4;
const PATIENCE_MS = 120_000;

const numbers = (text: string) => [...text.matchAll(/<note (\d+)>/g)].map((match) => Number(match[1]));

export async function killOpenCode(version: Version, kills: number, random: Random) {
  const world = await World.create();
  let flowing = false;
  try {
    const host = await world.host("backend", { version, options: LIMITS });
    const bot = await client(world, LIMITS);
    const { session, id } = await agent(host);
    const wait = (condition: () => unknown, what: string) => until(condition, what, PATIENCE_MS);

    /** The ids that `send_message` has given the model. The model never asks for the same text twice. */
    const acknowledged = new Set<string>();
    let asked = 0;
    world.model.rule((request) => {
      if (request.session !== session) return undefined;
      for (const { role, text } of request.messages) {
        const sent = role === "tool" && /^(?:delivered|queued).*Tracking ID: (msg-[\w-]+)/s.exec(text);
        if (sent) acknowledged.add(sent[1]);
      }
      return flowing ? { tool: "send_message", args: { to: bot.name, message: String(asked++) } } : { text: "ok" };
    });

    const posts: Promise<string>[] = [];
    const lane = async () => {
      while (flowing) {
        await posts[posts.push(bot.post(id, `<note ${posts.length}>`)) - 1];
        await sleep(random(100));
      }
    };

    for (let round = 0; round < kills; round++) {
      const [postsBefore, sendsBefore] = [posts.length, acknowledged.size];
      flowing = true;
      const lanes = Promise.allSettled(Array.from({ length: IN_FLIGHT }, lane));
      const first = await posts[postsBefore];
      const isIn = async () => (await bot.me.status(first)).final === "delivered";
      await wait(async () => acknowledged.size > sendsBefore && (await isIn()), "traffic both ways");
      await sleep(random(500));
      await host.kill();
      // Some more go to the dead process's drop folder.
      await sleep(random(100));
      flowing = false;
      await lanes;
      await host.restart();
      await host.prompt(session, "I am back", { wait: false });
    }

    const ids = await Promise.all(posts);
    await wait(async () => (await bot.me.status(ids.at(-1))).seen, "the last note to reach the model");
    for (const sent of ids) assert.equal(await bot.final(sent), "delivered", sent);
    await host.idle(session);
    assert.deepEqual(numbers(await stored(host, session)), [...ids.keys()], "the transcript");

    // Mail is in order, so once this has arrived nothing is still on its way.
    const last = String(asked++);
    world.model.rule((request) =>
      request.news.includes("last words") ? { tool: "send_message", args: { to: bot.name, message: last } } : undefined,
    );
    await host.prompt(session, "last words");
    await bot.received(last);
    const arrived = new Set(bot.inbox.map((message) => message.id));
    const lost = [...acknowledged].filter((sent) => !arrived.has(sent));
    assert.deepEqual(lost, [], "acknowledged sends that never arrived");
    const order = bot.inbox.map(({ text }) => Number(text));
    assert.deepEqual(
      order,
      [...new Set(order)].sort((a, b) => a - b),
      "the session's own mail",
    );
    return { received: ids.length, sent: order.length };
  } finally {
    flowing = false;
    await world.close();
  }
}
