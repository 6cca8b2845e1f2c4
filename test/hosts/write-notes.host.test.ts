import assert from "node:assert/strict";
import { test } from "node:test";
import { agent, sharedHost } from "../support/mesh.js";

const shared = sharedHost("notes", { options: { toolsets: ["mesh", "jobs", "team"] } });

test("a job that writes a file is told that a peer has just written it, and its result stays JSON", async () => {
  const { host } = shared;
  const run = async ({ session }: { session: string }) =>
    JSON.parse(await host.callTool(session, "Run", { command: "echo", args: ["hi"], output_path: "log", timeout: 60 }));
  const [first, second] = [await agent(host), await agent(host)];
  assert.equal((await run(first)).note, undefined);
  const { note, exit_code } = await run(second);
  assert.match(note, /your peer ".*" edited log/);
  assert.equal(exit_code, 0);
});
