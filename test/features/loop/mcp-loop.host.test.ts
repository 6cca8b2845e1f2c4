import { test } from "node:test";
import { CLI } from "../../support/cli.js";
import { VERSION } from "../../support/host.js";
import { sharedHost } from "../../support/mesh.js";
import { until } from "../../support/scratch.js";
import { PROJECTS, wholeLoop } from "./whole-loop.js";

const peermesh = { type: "local", command: [process.execPath, CLI, "mcp"] };
const mcp = VERSION === 1 ? { peermesh } : { servers: { peermesh: { ...peermesh, codemode: false } } };
const shared = sharedHost("app", { plugin: false, config: { mcp } });

for (const language of Object.keys(PROJECTS)) {
  test(`OpenCode with our MCP server runs the whole loop on a ${language} project`, async () => {
    const { world, host } = shared;
    const session = await host.createSession();
    const isOffered = async () => {
      await host.prompt(session, "Hello");
      return world.model
        .listRequests(session)
        .at(-1)
        .tools.some(({ name }) => name.startsWith("peermesh_"));
    };
    await until(isOffered, "the server's tools", 60_000);
    await wholeLoop(world, language, (tool, args) => host.callTool(session, `peermesh_${tool}`, args));
  });
}
