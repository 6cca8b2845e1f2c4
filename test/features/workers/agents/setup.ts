/** A parent on the fake host, whose workers are the real CLIs. */
import type { TestContext } from "node:test";
import type { AgentRequest } from "../../../support/agents/model.js";
import { addAgents } from "../../../support/agents/team.js";
import { FakeHost } from "../../../support/fake/driver.js";
import type { HostOptions } from "../../../support/host.js";
import { client } from "../../../support/mesh.js";
import { until } from "../../../support/scratch.js";
import { World } from "../../../support/world.js";
import { createParent } from "../setup.js";

export const PATIENCE_MS = 180_000;

export async function setUp(t: TestContext, options: Partial<HostOptions> = {}, isFake = true) {
  const world = await World.create(t);
  const { home, env } = await addAgents(world);
  const given = { directory: await world.project("shop"), ...options, env };
  const host = isFake ? await new FakeHost(world, given).launch() : await world.host("shop", given);
  const parent = await createParent({ world, host });
  const isOf = (name: string) => (request: AgentRequest) => request.text.includes(`You are "${name}"`);
  const listReports = async (name: string) =>
    (await host.transcript(parent.session))
      .map(({ sent }) => sent)
      .filter((text) => text.includes(`from "${name}"`) && text.includes("Your worker"));
  return {
    ...parent,
    home,
    bot: await client(world),
    listReports,
    lastRequest: (name: string) => home.model.requests.findLast(isOf(name)),
    /** Waits for a worker's nth report. */
    async report(name: string, nth = 1) {
      const text = await until(async () => (await listReports(name))[nth - 1], `report ${nth} of ${name}`, PATIENCE_MS);
      await host.idle(parent.session);
      return text;
    },
    /** Keeps the worker's next request that `matches` open. */
    holdRequest(name: string, matches = (_: AgentRequest) => true) {
      let [isHeld, release] = [false, () => {}];
      const drop = home.model.on((request) => {
        if (!isOf(name)(request) || !matches(request)) return undefined;
        drop();
        isHeld = true;
        return new Promise((resolve) => {
          release = () => resolve(undefined);
        });
      });
      return { reached: () => until(() => isHeld, `a request of ${name}`, PATIENCE_MS), release: () => release() };
    },
  };
}
