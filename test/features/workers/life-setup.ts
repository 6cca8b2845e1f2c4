/** A parent session, with ways to follow its workers' states and reports. */
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Host } from "../../support/host.js";
import { client } from "../../support/mesh.js";
import { until } from "../../support/scratch.js";
import type { World } from "../../support/world.js";
import { createParent } from "./setup.js";

export const NEVER = () => new Promise<never>(() => {});

export async function createLead(shared: { world: World; host: Host }) {
  const parent = await createParent(shared);
  const { world, host, session } = parent;
  const readStatus = async ({ agent_id }) =>
    JSON.parse(await readFile(join(world.meshDir, "registry", `${agent_id}.json`), "utf8")).status?.worker;
  const listReports = async (name: string) =>
    (await host.transcript(session))
      .map(({ sent }) => sent)
      .filter((text) => text.includes(`from "${name}"`) && text.includes("Your worker"));
  return {
    ...parent,
    bot: await client(world),
    json: async (tool: string, args: object) => JSON.parse(await parent.use(tool, args)),
    readStatus,
    listReports,
    awaitState: (worker, state: string) =>
      until(() => readStatus(worker).then((status) => status?.state === state && status), `the state ${state}`, 30_000),
    async readOnlyReport(name: string) {
      const reports = await parent.readReports(name);
      assert.equal(reports.length, 1, reports.join("\n---\n"));
      return reports[0];
    },
  };
}
