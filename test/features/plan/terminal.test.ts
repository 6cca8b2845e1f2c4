import assert from "node:assert/strict";
import { test } from "node:test";
import { view } from "../../../src/api/terminal.js";
import { plan } from "../../../src/features/plan/index.js";
import { TuiClient } from "../../../src/hosts/opencode/tui/client.js";

test("a draft in the pushed view opens its page once", async () => {
  const titles = [];
  const dialogs = { page: async ({ title }) => void titles.push(title) };
  const nothing = () => {};
  const client = new TuiClient({ toast: nothing, isFree: () => true, dialogs }, nothing, nothing);
  client.connection.ask = async () => ({ text: "The plan is in a.md\n1. Build", tone: "info" });
  await client.start([plan]);
  const pushed = { name: "app", commands: ["plan"], peers: [], held: [], waiting: 0, problems: [] };
  for (const key of [undefined, "first", "first"])
    client.connection.onView(view.parse({ ...pushed, plan: { file: "a.md", key } }));
  await new Promise(setImmediate);
  assert.deepEqual(titles, ["The plan is in a.md"]);
});
