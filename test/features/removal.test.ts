/** The test of the seam: a feature can be deleted, and nothing but that feature goes. */
import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { readSurface, type Surface } from "../compat/surface.js";
import { homeEnv, launch, ROOT } from "../support/cli.js";
import { scratch } from "../support/scratch.js";
import { compile, copyProduct, editFeatureList } from "./product-copy.js";

const onBothHosts = (...tools: string[]) => tools.flatMap((name) => [`plugin ${name}`, `mcp ${name}`]);

const OFFERS = {
  plan: ["/plan"],
  jobs: onBothHosts("Bash", "pwsh", "Run", "Python", "job_output"),
  fetch: onBothHosts("fetch_url"),
  loop: [
    ...onBothHosts(
      ...["start_loop", "step", "evaluate", "repair", "finalize"].map((name) => `code_agent_plusplus_${name}`),
    ),
    "peermesh loop",
    "peermesh loop verify",
    "peermesh orchestrate",
  ],
};

function listOffers({ pluginTools, mcpTools, slashCommands, cli }: Surface): string[] {
  return [
    ...Object.keys(pluginTools).map((name) => `plugin ${name}`),
    ...Object.keys(mcpTools).map((name) => `mcp ${name}`),
    ...slashCommands.map((name) => `/${name}`),
    ...Object.keys(cli),
  ];
}

let whole: Promise<Surface> | undefined;

for (const [feature, offers] of Object.entries(OFFERS)) {
  test(`without ${feature}, the rest compiles, and the plugin, the TUI, MCP and the CLI run`, async (t) => {
    const copy = scratch(t);
    copyProduct(copy);
    rmSync(join(copy, "src/features", feature), { recursive: true });
    editFeatureList(copy, (text) =>
      text.replace(new RegExp(`^(import .*"\\./${feature}/.*|  ${feature},)\n`, "gm"), ""),
    );
    await compile(copy);

    whole ??= readSurface(t, ROOT);
    const [before, after] = [listOffers(await whole), listOffers(await readSurface(t, copy))];
    assert.deepEqual(before.filter((offer) => !after.includes(offer)).sort(), offers.toSorted());
    const listed = await launch([process.execPath, join(copy, "dist/cli.js"), "list", "--json"], homeEnv(copy)).done;
    assert.deepEqual(listed, { code: 0, stdout: "[]\n", stderr: "" });
  });
}
