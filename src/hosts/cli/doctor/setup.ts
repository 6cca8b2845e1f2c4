/** The checks of OpenCode's config. */
import { stat } from "node:fs/promises";
import { join } from "node:path";
import { MAJORS, type Major } from "../../../api/opencode-version.js";
import { readOptions } from "../../../mesh/options.js";
import { tryRealpath } from "../../../storage/paths.js";
import type { NatsSettings } from "../../../transport/nats/settings.js";
import { errorText, ignore } from "../../../util/errors.js";
import {
  type Config,
  chooseFolder,
  type Listing,
  listCautions,
  listReaders,
  readConfig,
  SIDES,
  type Side,
} from "../install/opencode-config.js";
import { THIS_COPY } from "../install/plugin-spec.js";
import { readListedOptions } from "../plugin-options.js";
import { broken, type Finding, ok, warning } from "./finding.js";
import { findOpenCodeRepair } from "./repairs.js";

const INSTALL = "peermesh install";
const REINSTALL = `Run: ${INSTALL}`;
const SIDE_NAMES = { server: "server", tui: "TUI" };

async function checkCopy({ file, spec, source }: Listing, side: Side): Promise<Finding> {
  const listed = `${file.path} lists ${spec}`;
  if (source.gone) return broken(`${listed}, which does not exist`, REINSTALL);
  if (!source.copy) {
    if (source.path && (await stat(source.path)).isDirectory()) {
      return broken(`${listed}, which has no package.json`, REINSTALL);
    }
    return ok(`${listed}, which OpenCode installs by itself`);
  }
  const { folder, exports } = source.copy;
  const entry = exports[`./${side}`];
  if (typeof entry !== "string") return broken(`${listed}, which has no ${SIDE_NAMES[side]} entry`, REINSTALL);
  if (!(await stat(join(folder, entry)).catch(ignore("reported as not built")))) {
    return broken(`${listed}, which is not built: ${entry} is missing`, `Run npm install in ${folder}.`);
  }
  if ((await tryRealpath(folder)) === (await tryRealpath(THIS_COPY))) return ok(listed);
  const text = `${listed}, but you ran another copy of peermesh: ${THIS_COPY}`;
  return warning(text, `To have OpenCode use this copy, run: ${INSTALL}`);
}

function whyUnread({ file, key, item, spec }: Listing, major: Major, { leading }: Config): string {
  const listed = `${file.path} lists peermesh`;
  if (item.type === (key === "plugin" ? "object" : "array"))
    return `${listed} in a form that OpenCode does not accept under "${key}"`;
  if (major === 1 && key === "plugins") return `${listed} under "plugins", which OpenCode 1 ignores`;
  if (major === 1) return `${listed}, but on OpenCode 1 the list in ${leading?.path} replaces that one`;
  if (listReaders("server", { file, key }).includes(2))
    return `${file.path} lists ${spec}, and OpenCode 2 needs the package's folder`;
  return `${listed}, but OpenCode 2 does not read that file`;
}

/** Each version must find exactly one entry. A problem for the version that is not on PATH is only a warning. */
function checkCount(config: Config, onPath: Major | undefined): Finding[] {
  const { side, ours } = config;
  const name = `the ${SIDE_NAMES[side]} config`;
  // Version 2 finds the TUI entry through the server's.
  const majors: readonly Major[] = side === "server" ? MAJORS : [1];
  const faults = new Map<string, Finding>();
  for (const major of majors) {
    const count = ours.filter(({ readBy }) => readBy.includes(major)).length;
    if (count === 1) continue;
    const unread = ours[0] ? whyUnread(ours[0], major, config) : `${name} in ${config.folder} does not list peermesh`;
    const text = count > 1 ? `${name} lists peermesh ${count} times` : unread;
    if ((onPath ?? major) === major) faults.set(text, broken(text, REINSTALL));
    else if (!faults.has(text)) faults.set(text, warning(text, `This matters only on OpenCode ${major}. ${REINSTALL}`));
  }
  return [...faults.values()];
}

/** A config that cannot be read counts, so that `checkConfig` gets to report it. */
export async function isInOpenCode(): Promise<boolean> {
  const reading = MAJORS.flatMap((major) => SIDES.map(async (side) => readConfig(side, await chooseFolder(major))));
  const results = await Promise.allSettled(reading);
  return results.some((result) => result.status === "rejected" || result.value.ours.length > 0);
}

/** Also gives the storage folders that the config names and this command does not use. */
export async function checkConfig(
  storageDir: string,
  onPath: Major | undefined,
): Promise<{ findings: Finding[]; otherStores: string[]; servers: NatsSettings[] }> {
  const findings: Finding[] = [];
  const servers: NatsSettings[] = [];
  const otherStores = new Set<string>();
  const env = { ...process.env, PEERMESH_NAME: undefined };
  const folder = await chooseFolder(onPath);
  for (const side of SIDES) {
    const config = await readConfig(side, folder).catch((error: unknown) => {
      findings.push(broken(errorText(error), "Fix that file in an editor."));
    });
    if (!config) continue;
    findings.push(...checkCount(config, onPath));
    for (const listing of config.ours.filter(({ readBy }) => readBy.length > 0)) {
      const { path } = listing.file;
      findings.push(await checkCopy(listing, side));
      if (side !== "server") continue;
      const { options, problems } = readOptions(readListedOptions(listing), env);
      if (options.nats) servers.push(options.nats);
      const fix = `Correct it there. ${join(THIS_COPY, "docs", "reference", "options.md")} lists the options.`;
      findings.push(...problems.map((problem) => broken(`${path}: ${problem}`, fix)));
      if ((await tryRealpath(options.storageDir)) === (await tryRealpath(storageDir))) continue;
      otherStores.add(options.storageDir);
      const text = `${path} sets storageDir to ${options.storageDir}, but this command uses ${storageDir}, so the two do not see the same peers`;
      findings.push(warning(text, `Set PEERMESH_DIR to ${options.storageDir} in your shell, or remove the option.`));
    }
    findings.push(...listCautions(config));
  }
  const needsInstall = (one: Finding): boolean => one.level !== "ok" && one.mend.endsWith(REINSTALL);
  const repair = findings.some(needsInstall)
    ? await findOpenCodeRepair(folder).catch(ignore("a config that cannot be read is a finding of its own"))
    : undefined;
  return {
    findings: findings.map((one) => (needsInstall(one) ? { ...one, repair } : one)),
    otherStores: [...otherStores],
    servers,
  };
}
