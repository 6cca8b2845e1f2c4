import { resolve } from "node:path";
import util from "node:util";
import { z } from "zod";
import { type Limits, POLICIES, type Policy } from "../mailbox/policy.js";
import { findNameFault } from "../registry/names.js";
import { defaultStorageDir, expandHome } from "../storage/paths.js";
import type { NatsSettings } from "../transport/nats/settings.js";
import { LONGEST_TIMER_MS } from "../util/async.js";
import { lazy } from "../util/lazy.js";
import { NATS_FIELDS, readNats } from "./nats/option.js";
import { explainUnknownOption, findOption, readFields, resembles, suggestWords } from "./option-names.js";

export const TOOLSETS = ["mesh", "state", "team", "jobs", "loop"] as const;
export type Toolset = (typeof TOOLSETS)[number];

export interface Options extends Limits {
  name?: string;
  inboundPolicy: Policy;
  peerPermissions: (typeof PERMISSIONS)[number];
  toolsets: readonly Toolset[];
  storageDir: string;
  heartbeatMs: number;
  staleMs: number;
  sweepMs: number;
  nats?: NatsSettings;
  /** A shell command that makes a new worktree ready to run, such as `npm ci`. */
  worktreeSetup?: string;
  /** The shell command that must pass before work lands. The default is the project's test command. */
  landCheck?: string;
  landTimeoutMs: number;
  /** Whether a terminal notifies the user when a peer comes to need them. */
  notify: boolean;
  /** A worker with no model output and no tool at work for this long has stalled. */
  stallMs: number;
  /** A worker that passes one of these is stopped. */
  workerBudget?: { tokens?: number; cost?: number };
}

type Env = Readonly<Record<string, string | undefined>>;

type PlainKey = Exclude<keyof Options, "nats">;

const PERMISSIONS = ["ask", "deny", "allow"] as const;
const BUDGET_FIELDS = ["tokens", "cost"];
const MINUTE = 60_000;
const BUDGET = 'must hold numbers above 0, such as {"tokens": 500000, "cost": 2.5}';
const LARGEST_MESSAGE_BYTES = 1024 * 1024;

const DEFAULTS: Omit<Options, "storageDir"> = {
  inboundPolicy: "accept",
  peerPermissions: "ask",
  toolsets: ["mesh", "state", "team"],
  heartbeatMs: 10_000,
  staleMs: 30_000,
  sweepMs: 15_000,
  maxQueue: 1000,
  maxHeld: 100,
  heldExpiryMs: 5 * MINUTE,
  offlineExpiryMs: 7 * 24 * 60 * MINUTE,
  maxMessageBytes: 8192,
  sendRatePerMin: 60,
  recvRatePerMin: 120,
  maxHops: 20,
  landTimeoutMs: 30 * MINUTE,
  notify: true,
  stallMs: 5 * MINUTE,
};

function enumSchema<const T extends readonly [string, ...string[]]>(words: T): z.ZodType<T[number]> {
  const error = `must be one of ${words.join(", ")}`;
  return z.string({ error }).trim().toLowerCase().pipe(z.enum(words, { error }));
}

/** OpenCode fills in `{env:NAME}` as text. "1.000" is left as text, because it could mean a thousand. */
function readDigits(value: unknown): unknown {
  return typeof value === "string" && /^\d+(\.\d\d?)?$/.test(value) ? Number(value) : value;
}

function integerSchema(least: number, most = Number.MAX_SAFE_INTEGER, advice?: string): z.ZodType<number> {
  const error =
    advice ??
    `must be a whole number ${most === Number.MAX_SAFE_INTEGER ? `of at least ${least}` : `from ${least} to ${most}`}`;
  return z.preprocess(readDigits, z.int({ error }).min(least, { error }).max(most, { error }));
}

export const policyWord = lazy(() => enumSchema(POLICIES));

/** `npm run docs` makes the JSON Schema and the table of options from these, with the texts in scripts/docs/. */
export const SHAPES: { [Key in PlainKey]: () => z.ZodType<Options[Key]> } = {
  name: () =>
    z
      .string({ error: "must be text" })
      .trim()
      .refine((name) => !findNameFault(name), {
        error: ({ input }) => `is not usable: ${findNameFault(String(input))}`,
      }),
  inboundPolicy: () => policyWord,
  peerPermissions: () => enumSchema(PERMISSIONS),
  toolsets: () =>
    z
      .union([enumSchema(["all"]), z.array(enumSchema(TOOLSETS))], {
        error: `must be "all" or a list of ${TOOLSETS.join(", ")}`,
      })
      .transform((chosen) => (chosen === "all" ? TOOLSETS : chosen)),
  storageDir: () =>
    z
      .string({ error: "must be a path" })
      .min(1, { error: "must be a path" })
      .overwrite((path) => resolve(expandHome(path))),
  heartbeatMs: () => integerSchema(10, LONGEST_TIMER_MS),
  staleMs: () => integerSchema(10),
  sweepMs: () => integerSchema(10, LONGEST_TIMER_MS),
  maxQueue: () => integerSchema(1),
  maxHeld: () => integerSchema(0),
  heldExpiryMs: () => integerSchema(1),
  offlineExpiryMs: () => integerSchema(1),
  maxMessageBytes: () => integerSchema(1, LARGEST_MESSAGE_BYTES),
  sendRatePerMin: () => integerSchema(1),
  recvRatePerMin: () => integerSchema(1),
  maxHops: () => integerSchema(1),
  worktreeSetup: () => z.string({ error: "must be a shell command" }),
  landCheck: () => z.string({ error: "must be a shell command" }),
  landTimeoutMs: () => integerSchema(1, LONGEST_TIMER_MS),
  notify: () => z.union([z.boolean(), z.stringbool()], { error: "must be true or false" }),
  stallMs: () => integerSchema(1, LONGEST_TIMER_MS),
  workerBudget: () =>
    z.strictObject(
      {
        tokens: integerSchema(1, Number.MAX_SAFE_INTEGER, BUDGET).optional(),
        cost: z.preprocess(readDigits, z.number({ error: BUDGET }).positive({ error: BUDGET })).optional(),
      },
      { error: BUDGET },
    ),
};

const KEYS = [...Object.keys(SHAPES), "nats"] as (keyof Options)[];
const FIELD_PATHS = [
  ...NATS_FIELDS.map((name) => `nats.${name}`),
  ...BUDGET_FIELDS.map((name) => `workerBudget.${name}`),
];

const WORDS: Partial<Record<PlainKey, readonly string[]>> = {
  inboundPolicy: POLICIES,
  peerPermissions: PERMISSIONS,
  toolsets: ["all", ...TOOLSETS],
};

/** As JSON where JSON can say it: the library's callers can also pass NaN, a BigInt, a function or a cycle. */
function formatValue(value: unknown): string {
  try {
    return (typeof value === "number" ? undefined : JSON.stringify(value)) ?? util.inspect(value);
  } catch {
    return util.inspect(value, { breakLength: Number.POSITIVE_INFINITY });
  }
}

function readValue(label: string, key: PlainKey, given: unknown): { data?: unknown; faults: string[] } {
  const { value, faults } =
    key === "workerBudget" ? readFields(key, given, BUDGET_FIELDS) : { value: given, faults: [] };
  if (faults.length > 0) return { faults };
  const { data, error } = SHAPES[key]().safeParse(value);
  if (!error) return { data, faults: [] };
  const hint = suggestWords(value, WORDS[key] ?? []);
  return { faults: [`${label} ${error.issues[0]?.message} (it is ${formatValue(given).slice(0, 80)})${hint}`] };
}

/**
 * Never throws. A wrong value is replaced by the default, but a policy with a wrong value or a misspelt name becomes
 * "hold". `callersOwn` names the options that the caller has taken out already, so that a misspelling of one is
 * recognised.
 */
export function readOptions(
  given: unknown,
  env: Env,
  callersOwn: readonly string[] = [],
): { options: Options; problems: string[] } {
  const options: Options = { ...DEFAULTS, storageDir: defaultStorageDir(env) };
  const problems: string[] = [];
  const take = (label: string, key: PlainKey, value: unknown): void => {
    const { data, faults } = readValue(label, key, value);
    problems.push(...faults);
    if (faults.length === 0) Object.assign(options, { [key]: data });
    else if (key === "inboundPolicy") options.inboundPolicy = "hold";
  };
  const record = z.record(z.string(), z.unknown()).safeParse(given ?? {});
  if (!record.success) problems.push(`the options must be an object such as {"name": "backend"}`);
  // The right name, if it is given too, overrides this below.
  const isMisspeltPolicy = (label: string): boolean => !findOption(label, KEYS) && resembles(label, "inboundPolicy");
  if (Object.keys(record.data ?? {}).some(isMisspeltPolicy)) options.inboundPolicy = "hold";
  let givenNats: unknown;
  for (const [label, value] of Object.entries(record.data ?? {})) {
    const key = findOption(label, KEYS);
    if (!key) problems.push(explainUnknownOption(label, [...KEYS, ...FIELD_PATHS, ...callersOwn]));
    else if (key === "nats") givenNats = value;
    else if (value !== undefined) take(`option "${label}"`, key, value);
  }
  if (env.PEERMESH_NAME && !options.name) take("PEERMESH_NAME", "name", env.PEERMESH_NAME);
  const { nats, fault } = readNats(givenNats, env, options.storageDir);
  if (nats) options.nats = nats;
  if (fault) problems.push(fault);
  return { options, problems };
}
