import { test } from "node:test";
import { buildRelease, RELEASE, skip } from "../../../compat/release.js";
import { client } from "../../../support/mesh.js";
import { PLUGIN } from "../../../support/opencode-setup.js";
import { run } from "../../../support/terminal-steps.js";
import { World } from "../../../support/world.js";

for (const old of ["terminal", "server"]) {
  test(`with a ${old} of ${RELEASE}, the badge counts peers and /peers writes to one`, { skip }, async (t) => {
    const world = await World.create(t);
    const [tuiPlugin, plugin] = old === "terminal" ? [buildRelease(), PLUGIN] : [PLUGIN, buildRelease()];
    const bot = await client(world, { name: "bot" });
    const attach = await world.host("app", { plugin, options: { name: "app" } });
    const terminal = await world.terminal("app", { attach, plugin: false, tuiPlugin });
    await terminal.waitFor("⇄ app · 1 online");
    await run(terminal, "/peers", `Other ${old === "terminal" ? "Opencode" : "OpenCode"} sessions (1)`);
    await terminal.press("enter");
    await terminal.waitFor('Message to "bot"');
    await terminal.submit("across releases");
    await bot.received("across releases");
  });
}
