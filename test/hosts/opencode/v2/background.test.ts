/** The real background service would outlive a test, so the plugin gets its flag and an empty host here. */
import assert from "node:assert/strict";
import { test } from "node:test";
import { CLI, homeEnv, launch } from "../../../support/cli.js";
import { scratch } from "../../../support/scratch.js";

process.argv.push("--service");
const { setup } = await import("../../../../src/hosts/opencode/v2/plugin.js");

for (const [title, name, listed] of [
  ["the background service is no peer while it has no terminal and no session", undefined, []],
  ["the option `name` makes the background service a peer", "named", ["named"]],
] as const) {
  test(title, async (t) => {
    const env = homeEnv(scratch(t));
    const accept = async () => {};
    let methods: { address(): Promise<unknown> };
    const close = await setup([], {
      location: { directory: env.HOME },
      options: { name, storageDir: env.PEERMESH_DIR },
      rpc: {
        async register(_rpc, given) {
          methods = given;
          return { events: { emit: async (_name, { text }) => t.diagnostic(text) } };
        },
      },
      event: { subscribe: () => [] },
      session: { hook: accept },
      shell: { hook: accept },
      tool: { hook: accept, transform: accept },
      command: { list: async () => ({ data: [] }), transform: accept },
    });
    try {
      // This answers once the mesh is open.
      await methods.address();
      const { stdout } = await launch([process.execPath, CLI, "list", "--json"], env).done;
      assert.deepEqual(
        JSON.parse(stdout).map((peer) => peer.name),
        listed,
      );
    } finally {
      await close();
    }
  });
}
