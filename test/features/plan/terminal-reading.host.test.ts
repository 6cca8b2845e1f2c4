import { test } from "node:test";
import { isPlanner } from "../../support/plan-steps.js";
import { run, sharedTerminal } from "../../support/terminal-steps.js";

const shared = sharedTerminal("app");

test("the approval dialog opens with the steps and dependencies as they were read", async () => {
  const { world, terminal } = shared;
  const plan = "## Open questions\n1. Which hash?\n## Tasks\n- [ ] Build\n- [ ] Check, after step 1";
  world.model.rule((request) => (isPlanner(request) ? { text: plan } : undefined));
  await run(terminal, "/plan a login", "Planning into");
  await terminal.waitFor("a approve", 90_000);
  await terminal.waitFor("2. Check, after step 1 (depends on: 1)");
  await terminal.waitFor("is not read as steps");
});
