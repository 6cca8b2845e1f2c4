import assert from "node:assert/strict";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { mcp } from "../../support/mcp.js";
import { scratch } from "../../support/scratch.js";
import { AS_MACOS } from "../jobs/process-setup.js";
import { SCRIPTED, site } from "./site.js";

test("on macOS, fetch_url finds a browser in an Applications folder", async (t) => {
  const home = scratch(t);
  const env = { PATH: home, HOME: home, PEERMESH_DIR: join(home, "mesh"), ...AS_MACOS };
  const { call } = await mcp(t, env, { args: ["--toolsets", "jobs"] });
  const { url } = await site(t, SCRIPTED);
  const apps = join(home, "Applications");
  // A real Mac may have a browser in /Applications, which would be found first.
  const isMac = process.platform === "darwin";
  for (const app of isMac ? ["Chromium"] : ["Google Chrome", "Chromium", "Microsoft Edge"]) {
    const folder = join(apps, `${app}.app/Contents/MacOS`);
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, app), `#!/bin/sh\necho '<body>Built by ${app}</body>'`, { mode: 0o755 });
    assert.match(await call("fetch_url", { url }), new RegExp(`Rendered by Chromium.\n\nBuilt by ${app}$`));
    rmSync(apps, { recursive: true });
  }
  if (!isMac) assert.ok((await call("fetch_url", { url })).includes(`on PATH or in ${apps} or in /Applications.`));
});
