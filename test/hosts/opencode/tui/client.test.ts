import assert from "node:assert/strict";
import { test } from "node:test";
import { messaging } from "../../../../src/features/messaging/index.js";
import { TuiClient } from "../../../../src/hosts/opencode/tui/client.js";
import { PromptKeys } from "../../../../src/hosts/opencode/tui/keys.js";
import { TuiConnection } from "../../../../src/hosts/opencode/tui/server-connection.js";

/** A terminal whose server answers each request with `answer`. */
async function openTerminal(answer) {
  const shown = [];
  const screen = {
    toast: (text, tone) => shown.push({ text, tone }),
    dialogs: { page: async (page) => void shown.push(page) },
  };
  const nothing = () => {};
  const client = new TuiClient(screen, nothing, nothing);
  client.connection.ask = async (name, args) => answer(name, args);
  await client.start([messaging]);
  return { client, shown };
}

function openServer(parts) {
  const localPeer = { peers: async () => [], send: async () => ({ id: "m1", status: "delivered" }) };
  const features = { parts: [parts], commands: parts.commands };
  const connection = new TuiConnection({ localPeer, behind: [] }, undefined, { features });
  connection.refresh = () => {};
  return connection;
}

const hello = { name: "hello", description: "Greet", run: async (words) => ({ text: `Hi ${words}`, tone: "success" }) };

test("a command of a feature with no terminal part runs on a single Enter, with its tone", async () => {
  const server = openServer({ commands: [hello] });
  const { client, shown } = await openTerminal((name, args) => server.answer(name, args));
  client.view = { commands: ["hello"] };
  const prompt = { plainText: "/hello you", traits: { role: "prompt" }, setText: () => {} };
  assert.equal(new PromptKeys(client, { focused: () => prompt }).enter(), true);
  await new Promise(setImmediate);
  assert.deepEqual(shown, [{ text: "Hi you", tone: "success" }]);
});

test("an older terminal, which asks for no typed result, gets text", async () => {
  const { terminalRequests } = await messaging.start({ options: { toolsets: [] } });
  const server = openServer({ commands: [hello], terminalRequests });
  assert.equal(await server.answer("command", { name: "hello", words: "you" }), "Hi you");
  assert.match(await server.answer("send", { to: "bot", text: "hi" }), /^delivered: /);
  assert.equal((await server.answer("send", { to: "bot", text: "hi", typed: true })).tone, "success");
});

test("the text of an older server gets its tone or its page", async () => {
  const { client, shown } = await openTerminal((_, { words }) => words);
  const succeeded = [];
  for (const words of ["error: no", "queued: later", "Outbox (0 messages)."])
    succeeded.push(await client.run({ name: "peers-outbox", words }));
  assert.deepEqual(succeeded, [false, true, true]);
  assert.deepEqual(shown, [
    { text: "error: no", tone: "error" },
    { text: "queued: later", tone: "warning" },
    { title: "Outbox (0 messages)", text: "Nothing has been sent." },
  ]);
});
