import assert from "node:assert/strict";
import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { type TestContext, test } from "node:test";
import { join } from "../../../src/client.js";
import { apply, snapshot } from "../../../src/mailbox/apply.js";
import { mailboxId } from "../../../src/mailbox/id.js";
import { emptyState } from "../../../src/mailbox/state.js";
import { disk } from "../../../src/storage/disk.js";
import { Journal } from "../../../src/storage/journal.js";
import { Paths } from "../../../src/storage/paths.js";
import { CLI, homeEnv, launch, peermesh } from "../../support/cli.js";
import { scratch, until } from "../../support/scratch.js";

function mesh(t: TestContext) {
  const env = homeEnv(scratch(t));
  const peer = async (name: string, options = {}) => {
    const limits = { maxMessageBytes: 10_000, sendRatePerMin: 1000, recvRatePerMin: 1000 };
    const client = await join({ name, storageDir: env.PEERMESH_DIR, onMessage() {}, ...limits, ...options });
    t.after(() => client.close());
    return client;
  };
  const rows = async (...flags: string[]) => JSON.parse((await peermesh(env, ["log", "--json", ...flags])).stdout);
  const follow = async (...flags: string[]) => {
    const follower = launch([process.execPath, CLI, "log", "--follow", ...flags], env);
    t.after(() => follower.child.kill("SIGKILL"));
    await until(() => follower.output.stderr.includes("Following"), "the log to follow");
    return follower;
  };
  return { env, peer, rows, follow };
}

const texts = (rows) => rows.map(({ text }) => text);

test("log groups replies under what they answer, gives statuses, and filters whole threads", async (t) => {
  const { env, peer, rows } = mesh(t);
  const [ann, bob, cy] = [await peer("ann"), await peer("bob"), await peer("cy", { inboundPolicy: "hold" })];
  await ann.send("bob", "Which port?", { id: "q" });
  await bob.send("cy", "same id, other thread", { id: "q" });
  await bob.send("ann", "8080", { id: "a", replyTo: "q" });
  await cy.send("ann", "unrelated (x)");
  await ann.send("bob", "thanks", { replyTo: "a" });
  const thread = ["Which port?", "8080", "thanks"];
  assert.deepEqual(texts(await rows()), [...thread, "same id, other thread", "unrelated (x)"]);
  assert.deepEqual(texts(await rows("--grep", "PORT")), thread);
  assert.deepEqual(texts(await rows("--peer", "CY", "--grep", "(")), ["unrelated (x)"]);
  const { stdout } = await peermesh(env, ["log"]);
  assert.match(stdout, /^ {4}\S+ \S+ {2}bob → ann {2}a, in reply to q {2}\[delivered\]\n {4}│ 8080$/m);
  assert.match(stdout, /\n\n\S+ \S+ {2}bob → cy {2}q {2}\[held/);
});

test("log keeps 8,192 characters of a mailbox's last 200 messages and 500 of older ones, as plain text", async (t) => {
  const { env, peer, rows } = mesh(t);
  const [ann] = [await peer("ann"), await peer("bob")];
  await ann.send("bob", "o".repeat(600));
  for (let n = 0; n < 203; n++) await ann.send("bob", `n${n}`);
  await ann.send("bob", `${"x".repeat(8191)}😀 and more`);
  await ann.send("bob", "\x1b[2Jred\n2026-01-01 00:00:00  boss → bob");
  const all = texts(await rows());
  assert.deepEqual([all.length, all[0], all[204]], [206, `${"o".repeat(499)}…`, `${"x".repeat(8191)}\ufffd`]);
  assert.match((await peermesh(env, ["log", "--grep", "red"])).stdout, /\]\n│ ␛\[2Jred\n│ 2026.*bob\n$/);
});

test("log reaches back 10,000 messages a mailbox, also after its journal is compacted", async (t) => {
  const { env, rows } = mesh(t);
  const state = emptyState(mailboxId("client", "ann"));
  for (let n = 1; n <= 11_500; n++) {
    const letter = { name: "ann", project: "/", text: `n${n}`, wake: true, hops: 1 };
    const sent = { id: `m${n}`, to: mailboxId("client", "bob"), toName: "bob", seq: n, sentAt: n, expiresAt: n };
    apply(state, ["sent", { ...sent, receipt: "accepted", final: "delivered", letter }]);
  }
  const { folder, journal } = new Paths(env.PEERMESH_DIR).mailbox(state.id);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const opened = await Journal.open(journal, disk);
  await opened.journal.replace([Buffer.from(JSON.stringify(snapshot(state)))]);
  await opened.journal.close();
  const all = texts(await rows());
  assert.deepEqual([all.length, all[0], all.at(-1)], [10_000, "n1501", "n11500"]);
});

test("log creates nothing, and reads torn and damaged journals without mending them", async (t) => {
  const { env, peer } = mesh(t);
  assert.deepEqual(await peermesh(env, ["log"]), { code: 0, stdout: "", stderr: "No message has been sent yet.\n" });
  assert.equal(existsSync(env.PEERMESH_DIR), false);
  const [ann, bob] = [await peer("ann"), await peer("bob")];
  await ann.send("bob", "from ann");
  await bob.send("ann", "from bob");
  await Promise.all([ann.close(), bob.close()]);
  const folder = `${env.PEERMESH_DIR}/mailboxes`;
  const [torn, damaged] = readdirSync(folder).map((id) => `${folder}/${id}/journal`);
  appendFileSync(torn, "half");
  writeFileSync(damaged, readFileSync(damaged).fill(0, 0, 4));
  const stored = () => [readdirSync(folder, { recursive: true }), readFileSync(torn), readFileSync(damaged)];
  const before = stored();
  const { stdout, stderr } = await peermesh(env, ["log", "--json"]);
  assert.deepEqual(texts(JSON.parse(stdout)), ["from ann", "from bob"]);
  assert.equal(stderr, `peermesh: ${damaged} is damaged, so some of its messages may be missing.\n`);
  assert.deepEqual(stored(), before);
});

test("--follow prints each message of a new peer once, then its new status, and ends on Ctrl-C or a closed pipe", async (t) => {
  const { peer, follow } = mesh(t);
  const [plain, piped] = await Promise.all([follow(), follow("--json")]);
  const [ann, bob] = [await peer("ann"), await peer("bob", { inboundPolicy: "hold" })];
  await ann.send("bob", "let me in", { id: "m1" });
  await until(() => plain.output.stdout.includes("[held"), "the held message");
  await until(() => piped.output.stdout.includes('"status":"held"'), "the held message as JSON");
  piped.child.stdout.destroy();
  await bob.accept("m1");
  await until(() => plain.output.stdout.includes("m1 (ann → bob) is now [delivered]"), "its new status");
  assert.equal(plain.output.stdout.split("let me in").length, 2);
  plain.child.kill("SIGINT");
  for (const { code, stderr } of [await plain.done, await piped.done])
    assert.deepEqual([code, stderr], [0, "Following. Ctrl-C stops.\n"]);
});
