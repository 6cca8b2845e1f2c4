/** The calls that mail makes to OpenCode 1 and 2, counted by stand-ins. The clock stands still unless a test moves it. */
import assert from "node:assert/strict";
import { describe, type TestContext, test } from "node:test";
import { setImmediate } from "node:timers/promises";
import type { Transcript } from "../../../src/delivery/consumer.js";
import { HostTranscript } from "../../../src/hosts/opencode/v1/transcript.js";
import { createTranscript } from "../../../src/hosts/opencode/v2/transcript.js";

type Call = (name: "look" | "store" | "wake") => Promise<object>;

const VERSIONS: Record<string, (call: Call) => Transcript> = {
  "OpenCode 1": (call) => {
    const route = (name: Parameters<Call>[0]) => async () => ({ data: await call(name), response: new Response() });
    const session = { get: route("look"), prompt: route("store"), promptAsync: route("wake") };
    return new HostTranscript({ session } as never, "ses_one");
  },
  "OpenCode 2": (call) => {
    const session = { get: () => call("look"), synthetic: ({ resume }) => call(resume ? "wake" : "store") };
    return createTranscript({ session } as never, "ses_one");
  },
};

for (const [version, open] of Object.entries(VERSIONS))
  describe(version, () => {
    /** A session that has had mail before. */
    async function setUp(t: TestContext) {
      const host = { revert: undefined as object | undefined, now: 0 };
      t.mock.method(performance, "now", () => host.now);
      const calls: string[] = [];
      const transcript = open(async (name) => {
        calls.push(name);
        return { id: "ses_one", title: "A session", time: {}, revert: host.revert };
      });
      const mail = { key: "ab12", forScreen: "shown", forModel: "sent" };
      const store = () => transcript.store(mail, async () => void calls.push("bind"));
      await store();
      assert.deepEqual(calls.splice(0), ["look", "bind", "look", "store"]);
      return { host, calls, transcript, mail, store, wake: () => transcript.wake(mail, false) };
    }

    test("a store and its wake ask once whether the session is in undo, directly before the store", async (t) => {
      const { calls, store, wake } = await setUp(t);
      await store();
      await wake();
      assert.deepEqual(calls, ["bind", "look", "store", "wake"]);
    });

    test("an undo that no event told of gets no write, and further mail is not bound", async (t) => {
      const { host, calls, store } = await setUp(t);
      host.revert = {};
      assert.deepEqual([await store(), await store()], ["in undo", "in undo"]);
      assert.deepEqual(calls, ["bind", "look", "look"]);
    });

    test("an undo that begins while the journal is being written gets no write", async (t) => {
      const { host, calls, transcript, mail } = await setUp(t);
      const slowBind = async (): Promise<void> => {
        await setImmediate();
        host.revert = {};
      };
      assert.equal(await transcript.store(mail, slowBind), "in undo");
      assert.deepEqual(calls, ["look", "look"]);
    });

    test("a wake asks again if it comes later than its store", async (t) => {
      const { host, calls, wake } = await setUp(t);
      Object.assign(host, { revert: {}, now: 100 });
      await wake();
      assert.deepEqual(calls, ["look"]);
    });

    test("a wake asks again if the store's look is in doubt", async (t) => {
      const { host, calls, transcript, wake } = await setUp(t);
      host.revert = {};
      transcript.forget();
      await wake();
      assert.deepEqual(calls, ["look"]);
    });
  });
