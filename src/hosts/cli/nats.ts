import { print, UsageError } from "../../api/cli-output.js";
import { recallMachineName } from "../../mesh/nats/machine-name.js";
import { machineWord, readNats } from "../../mesh/nats/option.js";
import { describeNatsProblem, type NatsSettings, redactUrl } from "../../transport/nats/settings.js";
import { broken, type Finding, ok } from "./doctor/finding.js";

/** Makes the streams that machines with narrow permissions cannot make for themselves. */
export async function natsSetup(given: string[]): Promise<void> {
  const machines = given.map((name) => {
    const { data, error } = machineWord.safeParse(name);
    if (data) return data;
    throw new UsageError(`the machine ${JSON.stringify(name)} ${error?.issues[0]?.message}.`);
  });
  const { nats, fault } = readNats({ machine: machines[0] }, process.env);
  if (!process.env.PEERMESH_NATS_URL)
    throw new UsageError("set PEERMESH_NATS_URL to the server, with its administrator's credentials.");
  if (!nats) throw new UsageError(`${fault}.`);
  try {
    const session = await (await import("../../transport/nats/session.js")).NatsSession.open(nats);
    try {
      for (const machine of machines) await session.provide(machine);
    } finally {
      await session.close();
    }
  } catch (error) {
    throw new Error(describeNatsProblem(nats, error).join(" "));
  }
  await print(`${redactUrl(nats.url)} is ready for ${machines.join(", ")}.`);
}

async function checkServer(given: NatsSettings): Promise<Finding> {
  const nats = await recallMachineName(given);
  try {
    const { hasStreams, domain } = await (await import("../../transport/nats/inspect.js")).inspectServer(nats);
    const notes = [
      `${redactUrl(nats.url)} takes this machine as "${nats.machine}"`,
      ...(hasStreams ? [] : ["the first peer will create its streams"]),
      ...(domain ? [`only machines in the JetStream domain "${domain}" can be reached`] : []),
    ];
    return ok(notes.join("; "));
  } catch (error) {
    return broken(...describeNatsProblem(nats, error));
  }
}

/** For `doctor`: the environment's server, and those that OpenCode's config names. */
export async function checkNats(configured: readonly NatsSettings[]): Promise<Finding[]> {
  const { nats, fault } = readNats(undefined, process.env);
  const all = new Map(
    [...configured, ...(nats ? [nats] : [])].map((one) => [`${one.url} ${one.machineFile ?? one.machine}`, one]),
  );
  const checks = [...all.values()].map(checkServer);
  return [...(fault ? [broken(fault, "Correct that variable.")] : []), ...(await Promise.all(checks))];
}
