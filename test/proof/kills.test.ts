import { test } from "node:test";
import { killLibraryPeers } from "./kills-library.js";
import { killOpenCode } from "./kills-opencode.js";
import { seeded } from "./random.js";

test("20 kills of senders and recipients lose and reorder nothing, and repeat nothing reported delivered", async (t) => {
  t.diagnostic(JSON.stringify(await killLibraryPeers(20, seeded(1))));
});

for (const version of [1, 2] as const) {
  test(`OpenCode ${version}, killed while it takes and sends mail, loses, reorders and doubles nothing`, async (t) => {
    t.diagnostic(JSON.stringify(await killOpenCode(version, 1, seeded(version))));
  });
}
