import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { checkEdit } from "../../../src/features/loop/verdict/policy.js";
import { release, reserve } from "../../../src/features/reservations/actions.js";
import { BROKEN, FIXED, LOGIN, manifest, repo, started, TASK, TRACE } from "./repo.js";

const VENDOR = "vendor/left.js";
const INVOICE = "billing/invoice.js";

test("an avoided file is forbidden whether unstaged, untracked, staged or committed, and a namesake is not", async (t) => {
  const shop = await started(t);
  shop.write({ "src/auth/vendor.js": "export {};\n" });
  assert.deepEqual(await shop.found("policy"), []);
  shop.write({ [VENDOR]: "export const left = 2;\n", "vendor/new.js": "" });
  assert.deepEqual(await shop.found("policy"), [`forbidden ${VENDOR}`, "forbidden vendor/new.js"]);
  shop.git("add", VENDOR);
  shop.write({ [VENDOR]: "export const left = 1;\n", "vendor/new.js": null });
  assert.deepEqual(await shop.found("policy"), [`forbidden ${VENDOR}`]);
  shop.git("commit", "-qm", "Hide it");
  shop.git("checkout", VENDOR);
  assert.deepEqual(await shop.found("policy"), [`forbidden ${VENDOR}`]);
});

test("a file outside the boundary blocks until a start names it; repair and a plain restart do not widen", async (t) => {
  const shop = await started(t);
  shop.write({ [LOGIN]: FIXED, [INVOICE]: "export const rate = 2;\n" });
  const mend = await shop.repair();
  assert.deepEqual([mend.nextAction.action, mend.repairFiles], ["expand-context", [INVOICE]]);
  await shop.start();
  assert.deepEqual(await shop.found("policy"), [`required ${INVOICE}`]);
  const lenient = await shop.evaluate({ failOn: "forbidden" });
  assert.deepEqual([lenient.passed, lenient.blocking, lenient.nextAction.blocking], [true, false, false]);
  shop.write({ [VENDOR]: "" });
  assert.equal((await shop.start({ task: `${TASK}\nAlso ${INVOICE}.` })).traceId, TRACE);
  assert.deepEqual(await shop.found("policy"), [`forbidden ${VENDOR}`]);
});

test("what was changed before the start is not blamed, even once committed, but a further change is", async (t) => {
  const shop = await repo(t);
  shop.write({ [VENDOR]: "export const left = 2;\n", "notes.txt": "mine" });
  await shop.start();
  shop.git("add", "-A");
  shop.git("commit", "-qm", "Earlier work");
  assert.deepEqual(await shop.found("policy"), []);
  shop.write({ [VENDOR]: "export const left = 3;\n" });
  assert.equal((await shop.start()).nextAction.action, "replan");
});

test("a peer's reservation is avoided for as long as it lasts, and one's own is not", async (t) => {
  const shop = await started(t, {}, { peers: { ses_two: "ann" } });
  const holder = (sessionId: string) => ({ ...shop.actor, directory: shop.directory, sessionId, name: "ann" });
  const objection = async () => checkEdit(await shop.active(), [join(shop.directory, LOGIN)]);
  shop.write({ [LOGIN]: FIXED });
  await reserve(holder("ses_two"), { paths: ["src/auth"] });
  assert.ok((await shop.evaluate()).avoidEditGlobs.includes("src/auth/**"));
  assert.deepEqual(await shop.found("policy"), [`forbidden ${LOGIN}`]);
  assert.match(await objection(), /reserved by "ann"/);
  await release(holder("ses_two"), undefined);
  await reserve(holder("ses_one"), { paths: ["src/auth"] });
  assert.deepEqual(await shop.found("policy"), []);
  assert.equal(await objection(), undefined);
});

test("an edit is refused in an avoided folder, through a link to it and in the loop's record, and nowhere else", async (t) => {
  const shop = await started(t);
  symlinkSync(join(shop.directory, "vendor"), join(shop.directory, "src/link"));
  const objection = async (path: string) => checkEdit(await shop.active(), [join(shop.directory, path)]);
  for (const path of [VENDOR, "src/link/new.js", ".opencode/state/.work/loop/traces/x.json"])
    assert.match(await objection(path), /^Nothing was changed/);
  for (const path of [LOGIN, INVOICE, "../vendor/left.js"]) assert.equal(await objection(path), undefined);
});

test("a pass holds through a commit, and an edit cancels it", async (t) => {
  const shop = await started(t);
  shop.write({ [LOGIN]: FIXED });
  assert.deepEqual((await shop.evaluate()).missingEvidence, ["npm test"]);
  assert.equal((await shop.finalize()).finalState, "blocked");
  await shop.verify();
  shop.git("add", "-A");
  shop.git("commit", "-qm", "Fix");
  assert.deepEqual((await shop.evaluate({ failOn: "risk" })).findings, []);
  shop.write({ [LOGIN]: FIXED.replace("30", "31") });
  assert.deepEqual(await shop.found("evidence"), ["required"]);
  await shop.verify();
  assert.equal((await shop.finalize()).finalState, "success");
  assert.equal(await shop.active(), undefined);
});

test("the agent's word is a risk and a partial success, and nothing where commands are observed", async (t) => {
  const shop = await started(t);
  await shop.report("passed", "npm test || true");
  assert.deepEqual(await shop.found("evidence"), ["required"]);
  assert.equal((await shop.report("passed")).steps, 2);
  assert.deepEqual(await shop.found("evidence"), ["risk"]);
  assert.equal((await shop.evaluate({ failOn: "risk" })).nextAction.command, `peermesh loop verify ${TRACE}`);
  assert.equal((await shop.finalize()).finalState, "partial_success");
  const bound = await started(t, {}, { binding: true });
  await bound.report("passed");
  assert.equal((await bound.finalize()).finalState, "blocked");
  assert.ok(await bound.active());
});

test("a failure after a pass is a regression that no report undoes; a first failure is none", async (t) => {
  const shop = await started(t);
  shop.write({ [LOGIN]: BROKEN });
  await shop.verify();
  assert.deepEqual(await shop.found("regression"), []);
  shop.write({ [LOGIN]: FIXED });
  await shop.observe("npm test", 0);
  await shop.observe("npm test", 1);
  await shop.report("passed");
  assert.deepEqual(await shop.found("regression"), ["required"]);
  assert.deepEqual((await shop.repair()).repairFiles, [LOGIN]);
  await shop.observe("npm test", 0);
  assert.deepEqual((await shop.evaluate()).findings, []);
});

test("a changed script is a regression that a restart does not forgive; another field is none", async (t) => {
  const shop = await started(t);
  shop.write({ "package.json": manifest(undefined, { version: "2.0.0" }) });
  assert.deepEqual(await shop.found("regression"), []);
  shop.write({ "package.json": manifest("true") });
  await shop.start();
  assert.deepEqual(await shop.found("regression"), ["required"]);
});

test("a command that leaves new output on every run passes, and a later edit of that output counts", async (t) => {
  const shop = await started(t, { "package.json": manifest("mkdir -p log && echo $$ >> log/run.txt") });
  for (let round = 0; round < 2; round++) {
    await shop.verify();
    assert.deepEqual((await shop.evaluate()).findings, []);
  }
  shop.write({ "src/auth/__pycache__/a.pyc": "x" });
  assert.deepEqual((await shop.evaluate()).findings, []);
  shop.write({ "log/run.txt": "edited" });
  assert.deepEqual(await shop.found("evidence"), ["required"]);
});

test("a pass does not cover what changed after the command began, nor hide what its chain wrote", async (t) => {
  const shop = await started(t);
  await shop.observe("npm test", 0, { meanwhile: { [LOGIN]: BROKEN } });
  assert.deepEqual(await shop.found("evidence"), ["required"]);
  await shop.observe("npm test && cp a b", 0, { meanwhile: { "src/auth/b.js": "" } });
  assert.deepEqual(await shop.found("evidence"), ["required"]);
  await shop.observe("cp a b && npm test", 0, { meanwhile: { "vendor/b.js": "" } });
  assert.deepEqual(await shop.found("evidence"), []);
  assert.deepEqual(await shop.found("policy"), ["forbidden vendor/b.js"]);
});

test("only a line that really runs the required command counts", async (t) => {
  const shop = await started(t);
  const counted = [
    ...["npm run test", "npm test 2>&1", "CI=1 npm test", "echo go && npm test && echo 'a | b'"],
    ...[`cd "${shop.directory}" && npm test`, "cd src && cd .. && npm t >/dev/null 2>&1"],
  ];
  const ignored = [
    ...["npm test || true", "npm test | tail", "echo npm test", "npm test; true", "npm test\ntrue", "npm test &"],
    ...["cd src && npm test", "npm test -- one", "exit 0 && npm test", "! npm test", "true # && npm test"],
    "git stash && npm test && git stash pop",
    ...["echo 'a && npm test'", "PATH=. npm test", "export PATH=. && npm test", "true || false && npm test"],
  ];
  for (const line of counted) assert.deepEqual(await shop.observe(line, 0), ["npm test"], line);
  for (const line of ignored) assert.deepEqual(await shop.observe(line, 0), [], line);
  const cwd = join(shop.directory, "src");
  assert.deepEqual(await shop.observe("npm test", 0, { cwd }), []);
  assert.deepEqual(await shop.observe("cd .. && npm test", 0, { cwd }), ["npm test"]);
});
