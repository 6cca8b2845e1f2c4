/** A burst of real mail to a session whose host only keeps what is stored. No timer fires unless the test says so. */
import assert from "node:assert/strict";
import { test } from "node:test";
import { join } from "opencode-peermesh/client";
import { readOptions } from "../../src/mesh/options.js";
import type { AgentHost } from "../../src/sessions/host.js";
import { SessionManager } from "../../src/sessions/manager.js";
import { systemClock } from "../../src/util/async.js";
import { homeEnv } from "../support/cli.js";
import { numbered } from "../support/peers.js";
import { scratch, until } from "../support/scratch.js";

const GAP_MS = 100;

test("the rest of a burst stays out of the turn that its first message starts, and wakes the session once", async (t) => {
  const timers = new Set<{ ms: number; run(): void }>();
  const stopped = t.mock.method(systemClock, "after", (ms: number, run: () => void) => {
    const timer = { ms, run };
    timers.add(timer);
    return () => void timers.delete(timer);
  });
  const passGap = () => {
    for (const timer of [...timers]) if (timer.ms <= GAP_MS && timers.delete(timer)) timer.run();
  };
  const closing: { close(): Promise<void> }[] = [];
  t.after(() => {
    stopped.mock.restore();
    return Promise.all(closing.map((one) => one.close()));
  });
  const home = scratch(t);
  const stored: string[] = [];
  const storedAtWakes: number[] = [];
  const transcript: AgentHost["transcript"] = () => ({
    async store({ forModel }, bind) {
      await bind();
      stored.push(/note-\d+/.exec(forModel)[0]);
      return "stored";
    },
    async wake() {
      storedAtWakes.push(stored.length);
      session.turn.started();
    },
  });
  const host = { directory: home, describe: async (id) => ({ id, title: id }), transcript, report: assert.fail };
  const { options } = readOptions({}, homeEnv(home));
  const manager = await SessionManager.open(host as unknown as AgentHost, options);
  const bot = await join({ storageDir: options.storageDir, name: "bot" });
  closing.push(manager, bot);
  const session = await manager.session("ses_1");

  const texts = numbered(30, "note-");
  await bot.send(session.id, texts[0]);
  await until(() => session.turn.isBusy, "the first message to start a turn");
  const sends = texts.slice(1).map((text) => bot.send(session.id, text));
  await until(() => [...session.handle.mailbox.waiting()].length === sends.length, "the rest to wait in the mailbox");
  await session.pump();
  assert.equal(stored.length, 1);

  session.turn.ended();
  await until(() => stored.length === texts.length, "the rest to be stored");
  await Promise.all(sends);
  passGap();
  await until(() => session.turn.isBusy, "the next turn");
  assert.deepEqual([stored, storedAtWakes], [texts, [1, 30]]);
});
