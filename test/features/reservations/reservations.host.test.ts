import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { mkdir, readFile, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { CLI } from "../../support/cli.js";
import { type Host, VERSION } from "../../support/host.js";
import { call, type ModelMessage } from "../../support/model.js";
import { realHostTest } from "../../support/real-host.js";
import { until } from "../../support/scratch.js";
import { World } from "../../support/world.js";

/** OpenCode offers its patch tool, in place of write and edit, only to models with such a name. */
const PATCHER = "gpt-5";
const PATH = VERSION === 1 ? "filePath" : "path";
let world: World;
let host: Host;

before(async () => {
  world = await World.create();
  const model = { ...(VERSION === 1 && { tool_call: true }), limit: { context: 1_000_000, output: 8_000 } };
  const models = { main: model, [PATCHER]: model };
  const settings = { baseURL: world.model.url, apiKey: "none" };
  const config =
    VERSION === 1
      ? { provider: { scripted: { npm: "@ai-sdk/openai-compatible", options: settings, models } } }
      : { providers: { scripted: { package: "@opencode/ai/providers/openai-compatible", settings, models } } };
  host = await world.host("backend", { config });
});
after(() => world.close());

const at = (path: string) => join(host.directory, path);
const write = (session: string, path: string, content = "new\n") =>
  host.callTool(session, "write", { [PATH]: path, content });

async function run(session: string, line: string, model?: string) {
  await host.prompt(session, line, { model });
  return (await host.transcript(session)).flatMap(({ tools }) => tools).at(-1).output;
}

function patch(session: string, ...lines: string[]) {
  const patchText = ["*** Begin Patch", ...lines, "*** End Patch"].join("\n");
  return run(session, call(VERSION === 1 ? "apply_patch" : "patch", { patchText }), PATCHER);
}

async function findHolder(path: string, on = host) {
  await writeFile(at(path), "old\n");
  const session = await on.createSession();
  const result = JSON.parse(await on.callTool(session, "reserve_files", { paths: [path], reason: "a rewrite" }));
  assert.equal(result.success, true, result.error);
  return { session, stopped: new RegExp(`reserved by "${result.reservations[0].holder}".*a rewrite.*send_message`) };
}

test("an edit after a live peer's says so, and leaves no state in the project", async () => {
  const [one, two] = [await host.createSession(), await host.createSession()];
  assert.doesNotMatch(await write(one, "shared.txt"), /your peer/);
  assert.match(await write(two, "./shared.txt"), /your peer ".+" edited shared.txt less than a minute ago/);
  assert.equal(existsSync(at(".opencode")), false);
});

realHostTest("a peer's write, edit and patch cannot change a reserved file until its holder has closed", async () => {
  await mkdir(at("src"));
  await symlink("src", at("alias"));
  await writeFile(at("free.txt"), "old\n");
  const { session, stopped } = await findHolder("src/a.txt");
  const [peer, patcher] = [await host.createSession(), await host.createSession()];
  const edit = () => host.callTool(peer, "edit", { [PATH]: at("src/a.txt"), oldString: "old", newString: "edited" });
  const update = ["@@", "-old", "+patched"];
  assert.match(await write(peer, "src/../alias/a.txt"), stopped);
  if (VERSION === 2) assert.match(await write(peer, "~/../backend/src/a.txt"), stopped);
  assert.match(await edit(), stopped);
  assert.match(await patch(patcher, "*** Update File: src/a.txt", ...update), stopped);
  assert.match(await patch(patcher, "*** Delete File: src/a.txt"), stopped);
  assert.match(await patch(patcher, "*** Update File: free.txt", "*** Move to: src/a.txt", ...update), stopped);
  assert.equal(await readFile(at("src/a.txt"), "utf8"), "old\n");

  await host.deleteSession(session);
  const list = async () => JSON.parse(await host.callTool(peer, "reserve_files", { action: "list" })).reservations;
  await until(async () => (await list()).length === 0, "the plugin to hear of the deletion");
  await host.callTool(peer, "read", { [PATH]: at("src/a.txt") });
  await edit();
  assert.match(await patch(patcher, "*** Update File: src/a.txt", "@@", "-edited", "+patched"), /your peer/);
  assert.equal(await readFile(at("src/a.txt"), "utf8"), "patched\n");
});

test("the holder's subagent may edit and commit, and a peer's commit fails the guard", async () => {
  const { session } = await findHolder("b.txt");
  const guard = host.shellCall(`git add b.txt; ${process.execPath} ${CLI} guard 2>&1; echo status=$?`);
  const child = await host.createSession({ parent: session });
  await write(child, "b.txt", "by the subagent\n");
  assert.equal(await readFile(at("b.txt"), "utf8"), "by the subagent\n");
  assert.match(await run(child, guard), /status=0/);
  assert.match(await run(session, guard), /status=0/);
  assert.match(await run(await host.createSession(), guard), /b.txt is reserved by.*status=1/s);
});

realHostTest("a holder in another process binds until it is killed", async () => {
  const other = await world.host("backend", { directory: host.directory });
  const { stopped } = await findHolder("c.txt", other);
  const peer = await host.createSession();
  assert.match(await write(peer, "c.txt"), stopped);
  await other.kill();
  await write(peer, "c.txt");
  assert.equal(await readFile(at("c.txt"), "utf8"), "new\n");
});

test("a worker is a peer of its own, whom its parent's reservation stops", async () => {
  const { session, stopped } = await findHolder("d.txt");
  await host.callTool(session, "spawn_agent", { prompt: `\n${call("write", { [PATH]: "d.txt", content: "new\n" })}` });
  const isRefusal = ({ role, text }: ModelMessage) => role === "tool" && text.includes("d.txt is reserved");
  const refusal = await until(
    () => world.model.requests.flatMap(({ messages }) => messages).find(isRefusal),
    "a refusal",
  );
  assert.match(refusal.text.replaceAll('\\"', '"'), stopped);
  assert.equal(await readFile(at("d.txt"), "utf8"), "old\n");
});
