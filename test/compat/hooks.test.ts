/** An agent may run the hook of one release and the server of another. This process is the agent. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { homeEnv, launch, peermesh, ROOT } from "../support/cli.js";
import { mcp } from "../support/mcp.js";
import { scratch } from "../support/scratch.js";
import { buildRelease, skip } from "./release.js";

for (const older of ["hook", "server"]) {
  test(`mail comes once through a hook if the ${older} is the release's`, { skip }, async (t) => {
    const env = homeEnv(scratch(t));
    const cli = (part: string) => [process.execPath, join(part === older ? buildRelease() : ROOT, "dist/cli.js")];
    const server = await mcp(t, env, { command: [...cli("server"), "mcp", "--name", "bob"], client: "claude-code" });
    await peermesh(env, ["send", "bob", "Hello"], { cwd: env.HOME });
    const input = JSON.stringify({ hook_event_name: "PostToolUse", session_id: "s", cwd: env.HOME });
    const { stdout } = await launch([...cli("hook"), "hook"], env, { input }).done;
    assert.match(JSON.parse(stdout).hookSpecificOutput.additionalContext, /\nHello\n/);
    assert.equal(await server.call("read_messages"), "No messages.");
  });
}
