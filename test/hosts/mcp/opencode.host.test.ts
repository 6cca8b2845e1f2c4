import assert from "node:assert/strict";
import { test } from "node:test";
import { mcp } from "../../support/mcp.js";
import { agent, sharedHost, trackingId } from "../../support/mesh.js";
import { until } from "../../support/scratch.js";

const shared = sharedHost("app");

test("an MCP peer and an OpenCode session exchange mail, and its reservation binds the session", async (t) => {
  const { world, host } = shared;
  const env = { ...world.env, PEERMESH_DIR: world.meshDir };
  const [{ session, id }, peer] = await Promise.all([
    agent(host),
    mcp(t, env, { cwd: host.directory, args: ["--name", "claude"] }),
  ]);
  const reply_to = trackingId(await peer.call("send_message", { to: id, message: "Which port?" }));
  await world.model.read(session, "Which port?");
  await host.idle(session);
  const message_id = trackingId(await host.callTool(session, "send_message", { reply_to, message: "Port 8080" }));
  assert.match(
    await peer.call("read_messages", { wait_seconds: 30 }),
    new RegExp(`in reply to your ${reply_to}[\\s\\S]*\\nPort 8080\\n`),
  );
  await until(
    async () => /final: delivered/.test(await host.callTool(session, "peer_message_status", { message_id })),
    "delivery",
  );
  await peer.call("reserve_files", { paths: ["api.ts"] });
  assert.match(await host.callTool(session, "reserve_files", { paths: ["api.ts"] }), /"success":false.*claude/);
  await peer.close();
  assert.doesNotMatch(await host.callTool(session, "reserve_files", { paths: ["api.ts"] }), /"success":false/);
});
