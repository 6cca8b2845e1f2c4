import assert from "node:assert/strict";
import { test } from "node:test";
import { announceNeeds } from "../../../src/features/team/notices.js";

const need = (kind: string, since = 1) => ({ kind, cause: "why", since });
const row = (name: string, needs = [], project = "/app") => ({ id: name, to: name, name, needs, project });

/** Returns a function that shows a view, and gives the notifications for it. */
function openTerminal(settings = {}) {
  const known = new Map();
  return (rows, own?) => {
    const notified = [];
    const screen = { notify: (text, isQuiet) => notified.push(isQuiet ? `quiet ${text}` : text), toast() {} };
    const team = rows && { rows, own, project: "/app", openable: ["worker"], notify: true, ...settings };
    announceNeeds({ team }, known, screen);
    return notified;
  };
}

test("a need is announced once, also across a reconnect or a restart of its peer, and the next need again", () => {
  const show = openTerminal();
  const asking = [row("ann", [need("permission")])];
  show([]);
  assert.deepEqual(show(asking), ['"ann" needs you: permission: why']);
  for (const rows of [asking, undefined, asking, [], asking]) assert.deepEqual(show(rows), []);
  assert.equal(show([row("ann", [need("permission", 2)])]).length, 1);
});

test("held mail is announced when a peer starts to hold some, not when one of several is decided", () => {
  const show = openTerminal();
  show([]);
  const counts = [[need("held mail", 1)], [need("held mail", 2)], [], [need("held mail", 3)]].map(
    (needs) => show([row("ann", needs)]).length,
  );
  assert.deepEqual(counts, [1, 0, 0, 1]);
});

test("needs from before the start, of another project or of the session on screen are not announced", () => {
  const show = openTerminal();
  const old = row("old", [need("failed")]);
  const own = row("me", [need("permission")]);
  assert.deepEqual(show([old]), []);
  assert.deepEqual(show([old, row("far", [need("failed")], "/other")], own), []);
  assert.deepEqual(show([old, own]), [], "the user has left that session");
});

test("the host makes the sound for its own worker's prompt", () => {
  const show = openTerminal();
  show([]);
  assert.match(show([row("worker", [need("question")])])[0], /^quiet /);
  assert.match(show([row("worker", [need("stalled")])])[0], /^"worker"/);
});

test("notify: false turns it off", () => {
  const show = openTerminal({ notify: false });
  show([]);
  assert.deepEqual(show([row("ann", [need("failed")])]), []);
});

test("the toast for a prompt says where the peer works", () => {
  const [known, toasts] = [new Map(), []];
  const screen = { notify() {}, toast: (text) => toasts.push(text.split("\n")[1]) };
  const ann = { ...row("ann", [need("permission")]), directory: "/trees/ann", branch: "peermesh/ann" };
  const bo = { ...row("bo", [need("question")]), directory: "/app" };
  for (const rows of [[], [ann], [ann, bo]])
    announceNeeds({ team: { rows, project: "/app", openable: [], notify: true } }, known, screen);
  assert.deepEqual(toasts, ["It works on peermesh/ann. See /peers.", "It works in /app. See /peers."]);
});
