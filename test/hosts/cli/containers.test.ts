import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { join } from "../../../src/client.js";
import { CLI, homeEnv, launch, peermesh, ROOT } from "../../support/cli.js";
import { inPlace, needsNamespaces, type Place } from "../../support/namespaces.js";
import { scratch, until } from "../../support/scratch.js";

async function agent(t: TestContext, env, place: Place, name: string) {
  const [command, ...args] = inPlace(place, env.HOME, [process.execPath, CLI, "mcp", "--name", name]);
  const transport = new StdioClientTransport({ command, args, cwd: env.HOME, env, stderr: "ignore" });
  const client = new Client({ name: "test-client", version: "1.0.0" });
  t.after(() => client.close());
  await client.connect(transport);
  const call = async (tool: string, given = {}): Promise<string> =>
    (await client.callTool({ name: tool, arguments: given })).content[0].text;
  const kill = async () => {
    const closed = new Promise<void>((resolve) => {
      client.onclose = resolve;
    });
    process.kill(transport.pid, "SIGKILL");
    await closed;
  };
  return { call, kill };
}

const states = async (env, command = [process.execPath, CLI]) =>
  JSON.parse((await launch([...command, "list", "--all", "--json"], env).done).stdout).map(
    ({ name, state }) => `${name} ${state}`,
  );

test("no note is lost when machines with different boot ids share a project", needsNamespaces, async (t) => {
  const env = homeEnv(scratch(t));
  const places = [{}, { boot: "clone" }, { boot: "vm", host: "vm", pids: true }];
  const agents = await Promise.all(
    places.map((place, n) => agent(t, { ...env, PEERMESH_DIR: `${env.HOME}/mesh${n}` }, place, `agent${n}`)),
  );
  const notes = await Promise.all(
    agents.map(async ({ call }, who) => {
      const own = Array.from({ length: 25 }, (_, n) => `note-${who}-${n}`);
      for (const content of own)
        assert.match(await call("agentContext", { action: "appendNotepad", data: { content } }), /"success": ?true/);
      return own;
    }),
  );
  const notepad = await agents[0].call("agentContext", { action: "getNotepad" });
  assert.deepEqual(notepad.match(/note-\d-\d+/g).sort(), notes.flat().sort());
});

test("a peer killed in a container is offline everywhere, and frees what it had", needsNamespaces, async (t) => {
  const env = homeEnv(scratch(t));
  const [bob, ann] = await Promise.all([agent(t, env, { pids: true, host: "box" }, "bob"), agent(t, env, {}, "ann")]);
  await bob.call("taskTodos", { action: "create", todos: [{ content: "Parser" }] });
  const take = async ({ call }) =>
    [await call("taskTodos", { action: "claim", id: "todo-1" }), await call("reserve_files", { paths: ["a.ts"] })].map(
      (text) => !/"error"/.test(text),
    );
  assert.deepEqual(await take(bob), [true, true]);
  assert.deepEqual(await take(ann), [false, false]);
  await assert.rejects(join({ name: "bob", storageDir: env.PEERMESH_DIR }), /taken by a live peer/);

  await bob.kill();
  assert.equal((await states(env)).at(-1), "bob offline");
  assert.match((await peermesh(env, ["send", "bob", "hello"])).stdout, /queued.*offline/);
  assert.deepEqual(await take(ann), [true, true]);
  const { findings } = JSON.parse((await peermesh({ ...env, PATH: "" }, ["doctor", "--json"])).stdout);
  assert.deepEqual(
    findings.filter(({ check, level }) => /peers|locks/.test(check) && level !== "ok"),
    [],
  );
  const texts = [];
  const again = await join({ name: "bob", storageDir: env.PEERMESH_DIR, onMessage: ({ text }) => texts.push(text) });
  t.after(() => again.close());
  await until(() => texts.includes("hello"), "the mail that waited");
});

test("a peer with another boot id is listed by whether it answers", needsNamespaces, async (t) => {
  const env = homeEnv(scratch(t));
  const bob = await agent(t, env, { boot: "vm", host: "vm" }, "bob");
  await bob.call("list_agents");
  assert.match((await states(env)).join(), /^bob (idle|busy)$/);
  await bob.kill();
  assert.deepEqual(await states(env), ["bob offline"]);
  const { stdout } = await peermesh({ ...env, PATH: "" }, ["doctor"]);
  assert.match(stdout, /lease of "bob".*\n.*of another machine, VM or container\. If that has ended, remove/);
});

for (const [what, limit, fill] of [
  ["bytes", "size=1m", "cat /dev/zero >disk/fill"],
  ["files", "nr_inodes=64", "seq -f disk/fill%g 64 | xargs touch"],
]) {
  test(`doctor and send name the folder on a disk with no room for more ${what}`, needsNamespaces, async (t) => {
    const home = scratch(t);
    const script = `
      mkdir disk && mount -t tmpfs -o ${limit} tmpfs disk || exit
      "$1" -e 'import("${ROOT}dist/client.js").then(async ({ join }) => {
        for (const name of ["ann", "bob"]) await (await join({ name })).close();
      })'
      ${fill} 2>/dev/null
      "$@" send --as ann bob second 2>&1; echo =====
      "$@" send --as new bob second 2>&1; echo =====
      PEERMESH_DIR=$HOME/disk/new timeout 60 "$@" listen --as bob 2>&1; echo =====
      PATH= "$@" doctor; echo =====
      PATH= PEERMESH_DIR=$HOME/disk/other "$@" doctor`;
    const env = { ...homeEnv(home), PEERMESH_DIR: `${home}/disk/mesh` };
    const command = inPlace({}, home, ["sh", "-c", script, "sh", process.execPath, CLI]);
    const outputs = (await launch(command, env).done).stdout.split("=====\n");
    assert.equal(outputs.length, 5);
    for (const output of outputs) {
      assert.match(output, new RegExp(`the disk that holds ${home}/disk/\\S+ is full.*\\s+Make room on it`));
      assert.doesNotMatch(output, /writable|will be made/);
    }
  });
}
