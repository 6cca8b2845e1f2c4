import assert from "node:assert/strict";
import { test } from "node:test";
import { FIXED, LOGIN, sessionIn, started } from "./repo.js";

const VENDOR = "vendor/left.js";
const INVOICE = "billing/invoice.js";

test("a partial success is refused while a finding blocks, and the loop goes on", async (t) => {
  const shop = await started(t);
  shop.write({ [VENDOR]: "" });
  await shop.observe("npm test", 0);
  assert.equal((await shop.finalize({ finalState: "partial_success" })).finalState, "blocked");
  assert.ok(await shop.active());
  shop.git("checkout", VENDOR);
  await shop.observe("npm test", 0);
  assert.equal((await shop.finalize({ finalState: "partial_success" })).finalState, "partial_success");
});

test("a reworded task keeps the baseline, also after a commit, after giving up, or in a new session", async (t) => {
  for (const way of ["commit", "give up", "new session"]) {
    const shop = await started(t);
    shop.write({ [LOGIN]: FIXED, [VENDOR]: "" });
    if (way === "commit") shop.git("commit", "-qam", "Work");
    if (way === "give up") await shop.finalize({ finalState: "blocked" });
    const next = way === "new session" ? await sessionIn(shop.directory, { sessionId: "ses_two" }) : shop;
    const task = way === "new session" ? "Repair the login timeout bug" : "Let people stay signed in";
    const { traceId } = await next.start({ task });
    assert.deepEqual(await next.found("policy", { task, traceId }), [`forbidden ${VENDOR}`], way);
  }
});

test("the baseline is fresh after a success, for a live peer, and once abandoned work is committed", async (t) => {
  const task = "Repair the login timeout bug";
  for (const way of ["success", "peer", "commit"]) {
    const shop = await started(t);
    await shop.observe("npm test", 0);
    if (way !== "peer") await shop.finalize({ finalState: way === "success" ? "success" : "failed" });
    shop.write({ [VENDOR]: "" });
    if (way === "commit") shop.git("commit", "-qam", "Work");
    const peer = await sessionIn(shop.directory, { sessionId: "ses_two", peers: { ses_one: "ann" } });
    const next = way === "peer" ? peer : shop;
    const { traceId } = await next.start({ task });
    assert.deepEqual(await next.found("policy", { task, traceId }), [], way);
  }
});

test("what a peer reports to its own loop is not blamed on this one, until the file changes again", async (t) => {
  const shop = await started(t);
  const peer = await sessionIn(shop.directory, { sessionId: "ses_two" });
  const { traceId } = await peer.start({ task: "Raise the invoice rate" });
  await shop.observe("npm test", 0);
  peer.write({ [INVOICE]: "export const rate = 2;\n" });
  await peer.step({ traceId, action: "edit", files: [INVOICE] });
  peer.git("commit", "-qam", "Raise the rate");
  assert.deepEqual(await shop.found("policy"), []);
  assert.deepEqual(await shop.found("evidence"), ["required"], "the tests must pass with the peer's change");
  shop.write({ [INVOICE]: "export const rate = 3;\n" });
  await shop.step({ action: "edit", files: [INVOICE] });
  assert.deepEqual(await shop.found("policy"), [`required ${INVOICE}`]);
});
