import assert from "node:assert/strict";
import { test } from "node:test";
import { isFromUser, vouchForUser } from "../../src/delivery/user-words.js";
import type { Incoming } from "../../src/mailbox/state.js";

test("the proof fits one message for one of the user's workers, and no copy or variant of it", () => {
  const typed = { from: "session-lead", id: "msg-1", text: "Use tabs", key: "first" } as Incoming;
  assert.equal(isFromUser("session-ann", typed), false);
  vouchForUser(typed, ["session-ann"]);
  for (const change of [{ text: "Use spaces" }, { id: "msg-2" }, { from: "session-lead@box" }])
    assert.equal(isFromUser("session-ann", { ...typed, ...change }), false);
  assert.equal(isFromUser("session-other", typed), false);
  assert.deepEqual([isFromUser("session-ann", typed), isFromUser("session-ann", typed)], [true, true]);
  assert.equal(isFromUser("session-ann", { ...typed, key: "copy" }), false);
});
