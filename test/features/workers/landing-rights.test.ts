import assert from "node:assert/strict";
import { test } from "node:test";
import { checkLandingRights } from "../../../src/features/workers/landing-rights.js";
import type { Rule } from "../../../src/sessions/child-sessions.js";

function check(lines: string[], files: string[], commands: string[]) {
  const rules = ["allow * *", ...lines].map((line) => {
    const [effect, action, ...resource] = line.split(" ");
    return { effect, action, resource: resource.join(" ") } as Rule;
  });
  return () => checkLandingRights({ rules, commands: ["npm test"], directory: "/app", top: "/app" }, files, commands);
}

test("a landing edits what the user allowed in general, but no file with a stricter rule of its own", () => {
  assert.doesNotThrow(check(["ask edit *"], ["a.js"], []));
  for (const effect of ["ask", "deny"])
    assert.throws(check(["ask edit *", `${effect} edit ci/*`], ["a.js", "ci/run"], []), /editing ci\/run unasked/);
});

test("a check that the worker's changes bring runs only if the rules allow all of it", () => {
  for (const shell of ["bash", "shell"]) {
    const rules = [`ask ${shell} *`, `allow ${shell} make *`];
    assert.doesNotThrow(check(rules, [], ["npm test", "make test"]));
    for (const line of ["cargo test", "make test && cargo test", "make $(cargo test)"])
      assert.throws(check(rules, [], [line]), /was not allowed when the worker started/);
  }
});
