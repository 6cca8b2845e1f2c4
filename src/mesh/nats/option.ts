import { hostname } from "node:os";
import { join, resolve } from "node:path";
import { z } from "zod";
import { machineName } from "../../mailbox/frame.js";
import { defaultStorageDir, type Env, expandHome } from "../../storage/paths.js";
import { listServers, type NatsSettings } from "../../transport/nats/settings.js";
import { lazy } from "../../util/lazy.js";
import { readFields } from "../option-names.js";

export const NATS_FIELDS = ["url", "credsFile", "machine", "trust"];

const MACHINE = "must be up to 32 letters, digits and -";
const URL_FORM =
  "must be like nats://host:4222 or tls://user:password@host:4222, with any of / ? # @ , in the password written as %XX";

export const machineWord = lazy(() =>
  z
    .string({ error: MACHINE })
    .trim()
    .toLowerCase()
    .refine((name) => machineName.safeParse(name).success, { error: MACHINE }),
);

export const natsShape = lazy(() =>
  z.strictObject(
    {
      url: z.string({ error: URL_FORM }).refine((url) => listServers(url) !== undefined, { error: URL_FORM }),
      credsFile: z
        .string({ error: "must be a path" })
        .overwrite((path) => resolve(expandHome(path)))
        .optional(),
      machine: machineWord,
      trust: z.array(machineWord, { error: "must be a list of machines" }).default([]),
    },
    { error: "must be an object of url, credsFile, machine and trust" },
  ),
);

function readHostName(): string {
  const [first = ""] = hostname().toLowerCase().split(".");
  const name = first.replace(/[^a-z0-9]+/g, "-").replace(/^-/, "");
  return name.slice(0, 32) || "machine";
}

/** The option overrides the environment. An error never quotes the value, which may hold a password. */
export function readNats(
  given: unknown,
  env: Env,
  storageDir = defaultStorageDir(env),
): { nats?: NatsSettings; fault?: string } {
  if (given === undefined && !env.PEERMESH_NATS_URL) return {};
  const fromEnv = {
    url: env.PEERMESH_NATS_URL,
    credsFile: env.PEERMESH_NATS_CREDS || undefined,
    machine: env.PEERMESH_MACHINE || readHostName(),
    trust: env.PEERMESH_TRUST?.split(",").filter((name) => name.trim()),
  };
  const { value, faults } = readFields("nats", given ?? {}, NATS_FIELDS);
  if (faults.length > 0) return { fault: faults.join("; ") };
  const fields = z.record(z.string(), z.unknown()).safeParse(value).data;
  const { data, error } = natsShape.safeParse(fields ? { ...fromEnv, ...fields } : given);
  const isNamed = env.PEERMESH_MACHINE || fields?.machine;
  if (data) return { nats: isNamed ? data : { ...data, machineFile: join(storageDir, "machine") } };
  const [issue] = error.issues;
  const source = given === undefined ? "the environment's" : "option";
  return { fault: `${source} "${["nats", ...(issue?.path ?? [])].join(".")}" ${issue?.message}` };
}
