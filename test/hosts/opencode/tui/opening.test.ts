import assert from "node:assert/strict";
import { EventEmitter } from "node:events";
import { test } from "node:test";
import { openSession } from "../../../../src/hosts/opencode/tui/opening.js";

test("a session that the host shows early counts as open only once the server has it", async (t) => {
  // Our timers do not keep a process alive. In real use the host does.
  const keepAlive = setInterval(() => {}, 1000);
  t.after(() => clearInterval(keepAlive));
  const renderer = Object.assign(new EventEmitter(), { keyInput: new EventEmitter() });
  const prompt = { plainText: "", setText: (text) => Object.assign(prompt, { plainText: text }) };
  let isHome = true;
  const serverIsBehind = [true, true, false];
  const host = {
    renderer,
    isHome: () => isHome,
    isAheadOfServer: () => serverIsBehind.shift(),
    submit() {
      isHome = false;
    },
  };
  assert.equal(await openSession(host, () => prompt, "/plan (new session)"), true);
  assert.deepEqual(serverIsBehind, []);
});
