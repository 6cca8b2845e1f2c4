import assert from "node:assert/strict";
import { test } from "node:test";
import { join } from "../../../src/client.js";
import { homeEnv, peermesh } from "../../support/cli.js";
import { scratch, until } from "../../support/scratch.js";

test("inbox lists, accepts and drops held mail that is larger than a packet", async (t) => {
  const env = homeEnv(scratch(t));
  const options = { storageDir: env.PEERMESH_DIR, maxMessageBytes: 1024 * 1024 };
  const received = [];
  const ann = await join({ ...options, name: "ann" });
  const bob = await join({ ...options, name: "bob", inboundPolicy: "hold", onMessage: ({ id }) => received.push(id) });
  t.after(() => Promise.all([ann.close(), bob.close()]));
  const texts = [0, 1, 2, 3, 4, 5, 6].map((n) => `\ufeff${n}${"é😀x".repeat(145_000)}`);
  for (const [n, text] of texts.entries()) await ann.send("bob", text, { id: `m${n}` });
  await until(async () => (await bob.held()).length === texts.length, "all to be held");
  const inbox = async (...args: string[]) => {
    const { stdout, stderr } = await peermesh(env, ["inbox", "--as", "bob", ...args]);
    assert.equal(stderr, "");
    return stdout;
  };
  assert.ok(JSON.parse(await inbox("--json")).every(({ text }, n) => text === texts[n]));
  assert.deepEqual((await inbox()).match(/\bm\d\b/g), ["m0", "m1", "m2", "m3", "m4", "m5", "m6"]);
  assert.equal(await inbox("accept", "m1"), "Accepted 1 message.\n");
  assert.equal(await inbox("drop", "all"), "Dropped 6 messages.\n");
  await until(() => received.length > 0, "the accepted message");
  assert.deepEqual([received, await bob.held()], [["m1"], []]);
});
