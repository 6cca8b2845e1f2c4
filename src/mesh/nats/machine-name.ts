/** A laptop's host name changes with its network, so the default name of a machine is the first one that was used. */
import { machineName } from "../../mailbox/frame.js";
import { writeAtomic } from "../../storage/atomic-file.js";
import { disk } from "../../storage/disk.js";
import type { NatsSettings } from "../../transport/nats/settings.js";

async function readMachineName(file: string | undefined): Promise<string | undefined> {
  return file ? machineName.safeParse((await disk.read(file))?.toString().trim()).data : undefined;
}

/** The settings with the remembered name, if there is one. Writes nothing. */
export async function recallMachineName(settings: NatsSettings): Promise<NatsSettings> {
  return { ...settings, machine: (await readMachineName(settings.machineFile)) ?? settings.machine };
}

/** The name to use from now on. */
export async function rememberMachineName({ machine, machineFile }: NatsSettings): Promise<string> {
  const remembered = await readMachineName(machineFile);
  if (machineFile && !remembered) await writeAtomic(machineFile, `${machine}\n`);
  return remembered ?? machine;
}
