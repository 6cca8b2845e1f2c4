/** The release and today's product on one machine: they share mail, leases and stored data. */
import assert from "node:assert/strict";
import { execFileSync, fork } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { sees, server } from "../mesh/nats/machines.js";
import { homeEnv, launch, peermesh, ROOT } from "../support/cli.js";
import { mcp } from "../support/mcp.js";
import { NO_NATS } from "../support/nats.js";
import { scratch, until } from "../support/scratch.js";
import { buildRelease, RELEASE, skip } from "./release.js";

const COPIES = { [RELEASE]: buildRelease, today: () => ROOT };

function createMachine(t: TestContext) {
  const env = homeEnv(scratch(t));
  const cli = (version: string) => [process.execPath, join(COPIES[version](), "dist/cli.js")];

  /** Call its methods one at a time. */
  async function startPeer(version: string, options: object) {
    const args = [COPIES[version](), JSON.stringify(options)];
    const child = fork(new URL("peer.mjs", import.meta.url), args, { env, cwd: env.HOME, execArgv: [] });
    const exited = once(child, "exit");
    const kill = () => Promise.all([exited, child.kill("SIGKILL")]);
    t.after(kill);
    const nextAnswer = () => Promise.race([once(child, "message"), exited.then(() => assert.fail("the peer exited"))]);
    const call = async (method: string, ...args: unknown[]) => {
      child.send({ method, args });
      const [{ value, error }] = await nextAnswer();
      if (error) throw Object.assign(new Error(), error);
      return value;
    };
    await nextAnswer();
    return {
      id: await call("id"),
      call,
      kill,
      close: () => call("close").then(kill),
      receive: (count: number) =>
        until(async () => {
          const messages = await call("received");
          return messages.length >= count && messages;
        }, `${count} messages`),
      waitForFinal: (id: string) => until(async () => (await call("status", id)).final, `the outcome of ${id}`),
    };
  }

  return {
    env,
    startPeer,
    startMcp: (version: string, name: string, cwd: string) =>
      mcp(t, env, { command: [...cli(version), "mcp"], args: ["--name", name], cwd }),
    async run(version: string, ...args: string[]) {
      const { code, stdout, stderr } = await launch([...cli(version), ...args], env).done;
      assert.deepEqual([code, stderr], [0, ""]);
      return stdout;
    },
    listFolder(id: string, name: "drop" | "lease" | "files") {
      const folder = join(env.PEERMESH_DIR, "mailboxes", id, name);
      return existsSync(folder) ? readdirSync(folder) : [];
    },
    createProject() {
      const project = join(env.HOME, "project");
      mkdirSync(project);
      writeFileSync(join(project, "add.js"), "export const add = (a, b) => a - b;\n");
      writeFileSync(join(project, "package.json"), JSON.stringify({ scripts: { test: "node add.js" } }));
      const identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"];
      for (const args of ["init -q", "add .", "commit -qm Start"])
        execFileSync("git", [...identity, ...args.split(" ")], { cwd: project, env });
      return project;
    },
  };
}

const TEXT = "two\nlines é😀";

test("the release opens the journals that a kill left with reserved room", { skip }, async (t) => {
  const { startPeer, env } = createMachine(t);
  const startBoth = (version: string) => Promise.all(["ann", "bob"].map((name) => startPeer(version, { name })));
  const [ann, bob] = await startBoth("today");
  for (let n = 0; n < 8; n++) await ann.call("send", "bob", "x".repeat(1500), { id: `m${n}` });
  await ann.call("status", "m7");
  await Promise.all([ann.kill(), bob.kill()]);
  const folders = [ann, bob].map(({ id }) => join(env.PEERMESH_DIR, "mailboxes", id));
  for (const folder of folders) assert.equal(readFileSync(join(folder, "journal")).at(-1), 0);
  const [oldAnn, oldBob] = await startBoth(RELEASE);
  assert.equal(await oldAnn.waitForFinal("m7"), "delivered");
  assert.equal((await oldAnn.call("send", "bob", TEXT)).status, "delivered");
  assert.deepEqual(
    (await oldBob.receive(1)).map(({ text }) => text),
    [TEXT],
  );
  for (const folder of folders) assert.doesNotMatch(readdirSync(folder).join(), /damaged/);
});

test("the release gets the text of a message with files, and a note that says where they are", { skip }, async (t) => {
  const { startPeer, env } = createMachine(t);
  const [ann, bob] = await Promise.all([startPeer("today", { name: "ann" }), startPeer(RELEASE, { name: "bob" })]);
  const log = join(env.HOME, "build.log");
  writeFileSync(log, TEXT);
  await ann.call("send", "bob", "it failed", { files: [log] });
  const [{ text }] = await bob.receive(1);
  const [, folder] = /^it failed\n\n\[peermesh: 1 file attached \("build.log"\), in (.*)\]$/.exec(text);
  assert.equal(readFileSync(join(folder, "build.log"), "utf8"), TEXT);
});

test("files are not sent through a mailbox that the release holds", { skip }, async (t) => {
  const { startPeer, env, listFolder } = createMachine(t);
  const [ann, bob] = await Promise.all([startPeer(RELEASE, { name: "ann" }), startPeer("today", { name: "bob" })]);
  const log = join(env.HOME, "build.log");
  writeFileSync(log, TEXT);
  const args = ["send", "bob", "it failed", "--as", "ann", "--id", "log", "--file", log];
  const { code, stdout, stderr } = await launch([process.execPath, join(ROOT, "dist/cli.js"), ...args], env).done;
  assert.equal(code, 1);
  assert.match(stdout + stderr, /nothing was sent: a process with an older peermesh/);
  await assert.rejects(ann.call("status", "log"));
  assert.deepEqual(listFolder(bob.id, "files"), []);
});

test("a sender is told that the release on another machine got no files", { skip: skip || NO_NATS }, async (t) => {
  const { url } = await server(t);
  const [here, there] = [createMachine(t), createMachine(t)];
  const [ann, bob] = await Promise.all([
    here.startPeer("today", { name: "ann", nats: { url, machine: "a" } }),
    there.startPeer(RELEASE, { name: "bob", nats: { url, machine: "b", trust: ["a"] } }),
  ]);
  await sees({ peers: () => ann.call("peers") }, "bob@b");
  const log = join(here.env.HOME, "build.log");
  writeFileSync(log, TEXT);
  const sent = await ann.call("send", "bob@b", "it failed", { id: "log", files: [log] });
  assert.match((await bob.receive(1))[0].text, /^it failed\n\n\[peermesh: 1 file attached/);
  assert.equal(await ann.waitForFinal("log"), "delivered");
  // On a slow machine the send returns before the answer.
  for (const { detail } of [await ann.call("status", "log"), ...(sent.status === "queued" ? [] : [sent])])
    assert.match(detail, /files did not arrive/);
  const { stdout } = await peermesh(here.env, ["status", "log", "--as", "ann", "--json"]);
  assert.deepEqual(JSON.parse(stdout), await ann.call("status", "log"));
});

for (const [first, second] of [
  [RELEASE, "today"],
  ["today", RELEASE],
]) {
  test(`mail goes from ${first} to ${second} over the socket, and its reply comes back`, { skip }, async (t) => {
    const { startPeer, listFolder } = createMachine(t);
    const [ann, bob] = await Promise.all([startPeer(first, { name: "ann" }), startPeer(second, { name: "bob" })]);
    assert.deepEqual(
      (await ann.call("peers")).map(({ id, name, state }) => [id, name, state]),
      [[bob.id, "bob", "idle"]],
    );
    const asking = ann.call("send", "bob", TEXT, { id: "question", waitSeconds: 30 });
    const [{ id, from, text }] = await bob.receive(1);
    assert.deepEqual({ id, from, text }, { id: "question", from: { id: ann.id, name: "ann" }, text: TEXT });
    await bob.call("send", null, "yes", { replyTo: "question" });
    assert.equal((await asking).reply.text, "yes");
    assert.equal(await ann.waitForFinal("question"), "delivered");
    assert.deepEqual([listFolder(ann.id, "drop"), listFolder(bob.id, "drop")], [[], []]);
  });

  test(`mail goes from ${first} to ${second} through the drop folder, and so does its ack`, { skip }, async (t) => {
    const { startPeer, listFolder } = createMachine(t);
    // The two never run at the same time.
    await (await startPeer(second, { name: "bob" })).close();
    const ann = await startPeer(first, { name: "ann" });
    assert.equal((await ann.call("send", "bob", TEXT, { id: "note" })).status, "queued");
    await ann.close();
    const bob = await startPeer(second, { name: "bob" });
    assert.deepEqual(await bob.receive(1), [{ id: "note", from: { id: ann.id, name: "ann" }, text: TEXT }]);
    await bob.close();
    assert.notDeepEqual(listFolder(ann.id, "drop"), []);
    assert.equal(await (await startPeer(first, { name: "ann" })).waitForFinal("note"), "delivered");
  });

  test(`${second} leaves a lease to a live process of ${first}, and takes it from a dead one`, { skip }, async (t) => {
    const { startPeer, run, listFolder } = createMachine(t);
    const [ann] = await Promise.all([startPeer(first, { name: "ann" }), startPeer(second, { name: "bob" })]);
    const lease = listFolder(ann.id, "lease");
    assert.notDeepEqual(lease, []);
    await assert.rejects(startPeer(second, { name: "ann" }), { name: "NameTakenError" });
    // This command needs ann's mailbox. It must ask the holder instead of opening the journal itself.
    await run(second, "send", "bob", "hello", "--as", "ann", "--id", "shared");
    assert.equal(await ann.waitForFinal("shared"), "delivered");
    assert.deepEqual(listFolder(ann.id, "lease"), lease);
    await ann.kill();
    assert.equal(await (await startPeer(second, { name: "ann" })).waitForFinal("shared"), "delivered");
  });

  test(`a reservation that ${first} stored binds ${second}`, { skip }, async (t) => {
    const { startMcp, createProject } = createMachine(t);
    const project = createProject();
    const [ann, bob] = await Promise.all([startMcp(first, "ann", project), startMcp(second, "bob", project)]);
    assert.equal((await ann.json("reserve_files", { paths: ["add.js"], reason: "fixing the sum" })).success, true);
    assert.match(await bob.call("reserve_files", { action: "list" }), /add\.js.*fixing the sum/s);
    const refusal = await bob.json("reserve_files", { paths: ["add.js"] });
    assert.equal(refusal.success, false);
    assert.match(JSON.stringify(refusal), /ann/);
  });
}

test(`the mailboxes and registry that ${RELEASE} left open whole`, { skip }, async (t) => {
  const { startPeer, run } = createMachine(t);
  const ann = await startPeer(RELEASE, { name: "ann" });
  const bob = await startPeer(RELEASE, { name: "bob", inboundPolicy: "hold", reads: false });
  for (const id of ["accepted", "dropped", "held"]) await ann.call("send", "bob", `${id}: ${TEXT}`, { id });
  await bob.call("accept", "accepted");
  await bob.call("drop", "dropped");
  await ann.waitForFinal("dropped");
  const held = await bob.call("held");
  await Promise.all([ann.close(), bob.kill()]);

  const listPeers = async (version: string) => JSON.parse(await run(version, "list", "--all", "--json"));
  const peers = await listPeers(RELEASE);
  assert.equal(peers.length, 2);
  assert.deepEqual(await listPeers("today"), peers);

  const newBob = await startPeer("today", { name: "bob", inboundPolicy: "hold" });
  assert.deepEqual([held.length, await newBob.call("held")], [1, held]);
  await newBob.call("accept", "held");
  assert.deepEqual(
    (await newBob.receive(2)).map(({ text }) => text),
    [`accepted: ${TEXT}`, `held: ${TEXT}`],
  );
  const newAnn = await startPeer("today", { name: "ann" });
  for (const [id, final] of Object.entries({ accepted: "delivered", dropped: "dropped", held: "delivered" }))
    assert.equal(await newAnn.waitForFinal(id), final);
  assert.equal((await newAnn.call("send", "bob", "again", { id: "accepted" })).status, "duplicate");
});

test(`the state files and the loop trace that ${RELEASE} left open whole`, { skip }, async (t) => {
  const { startMcp, createProject } = createMachine(t);
  const project = createProject();
  const old = await startMcp(RELEASE, "ann", project);
  const task = "Fix the sum in add.js";
  const { traceId } = await old.json("code_agent_plusplus_start_loop", { task });
  writeFileSync(join(project, "add.js"), "export const add = (a, b) => a + b;\n");
  const todos = [
    { id: "a", content: "marker first", priority: "high" },
    { id: "b", content: "second", depends_on: ["a"] },
  ];
  for (const [tool, args] of [
    ["code_agent_plusplus_step", { traceId, action: "edit", files: ["add.js"] }],
    ["taskTodos", { action: "create", todos }],
    ["agentContext", { action: "setMemory", data: { techStack: "marker" } }],
    ["agentContext", { action: "setNotepad", data: { content: `marker ${TEXT}` } }],
    ["modeState", { action: "start", mode: "review", data: { current_phase: "marker" } }],
    ["artifacts", { action: "save", skillName: "audit", artifact: { found: "marker" } }],
    ["saveCommitMessage", { commitMessage: "marker" }],
  ] as const) {
    const result = await old.client.callTool({ name: tool, arguments: args });
    assert.ok(!result.isError, JSON.stringify(result));
  }

  const readAll = async ({ json }) => [
    await json("taskTodos", { action: "list" }),
    await json("agentContext", { action: "getMemory" }),
    await json("agentContext", { action: "getNotepad" }),
    await json("modeState", { action: "get", mode: "review" }),
    await json("artifacts", { action: "load", skillName: "audit" }),
    await json("getCommitMessage"),
  ];
  const evaluate = ({ json }) => json("code_agent_plusplus_evaluate", { task, traceId });
  const [state, evaluation] = [await readAll(old), await evaluate(old)];
  for (const part of state) assert.match(JSON.stringify(part), /marker/);
  assert.match(JSON.stringify(evaluation), /add\.js/);
  await old.close();

  const now = await startMcp("today", "ann", project);
  assert.deepEqual(await readAll(now), state);
  assert.deepEqual(await evaluate(now), evaluation);
  assert.equal((await now.json("code_agent_plusplus_start_loop", { task })).traceId, traceId);
  assert.equal(now.output.stderr, "");
});
