/** The checks of OpenCode and its config. */
import { execFile } from "node:child_process";
import { realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { getNodeValue } from "jsonc-parser";
import { readOptions } from "../../mesh/options.js";
import { oneLine } from "../../mesh/plain-text.js";
import { errorCode, errorText } from "../../storage/errors.js";
import { broken, type Finding, ok, warning } from "./finding.js";
import { cautions, configFolder, type Listing, readConfig, SIDES, type Side } from "./opencode-config.js";
import { THIS_COPY } from "./plugin-spec.js";

/** The oldest supported release of each major version. */
const SUPPORTED = [{ major: 1, minor: 19 }];
const VERSION_TIMEOUT_MS = 20_000;
const REINSTALL = "Run: peermesh install";
const SIDE_NAMES = { server: "server", tui: "TUI" };

const real = (path: string): Promise<string> => realpath(path).catch(() => path);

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
  if (!(await stat(join(folder, entry)).catch(() => undefined))) {
    return broken(`${listed}, which is not built: ${entry} is missing`, `Run npm install in ${folder}.`);
  }
  if ((await real(folder)) === (await real(THIS_COPY))) return ok(listed);
  return warning(
    `${listed}, and this command is another copy, ${THIS_COPY}`,
    `To use this copy, run: peermesh install`,
  );
}

/** `{env:NAME}` is filled in as OpenCode does. A value with `{file:…}` is not judged. */
function optionsOf({ options }: Listing): unknown {
  const fill = (_: string, value: unknown): unknown => {
    if (typeof value !== "string") return value;
    if (value.includes("{file:")) return undefined;
    return value.replace(/\{env:([^}]+)\}/g, (_, name: string) => process.env[name] ?? "");
  };
  return options && JSON.parse(JSON.stringify(getNodeValue(options)), fill);
}

/** Also gives the storage folders that the config names and this command does not use. */
export async function checkConfig(storageDir: string): Promise<{ findings: Finding[]; otherStores: string[] }> {
  const findings: Finding[] = [];
  const otherStores = new Set<string>();
  for (const side of SIDES) {
    const config = await readConfig(side).catch((error: unknown) => {
      findings.push(broken(errorText(error), "Mend that file in an editor."));
    });
    if (!config) continue;
    const active = config.ours.filter((listing) => listing.active);
    if (active.length === 0) {
      const hidden = config.ours[0]?.file.path;
      const text = hidden
        ? `${hidden} lists peermesh, but the list in ${config.leading?.path} replaces that one`
        : `the ${SIDE_NAMES[side]} config in ${configFolder()} does not list peermesh`;
      findings.push(broken(text, REINSTALL));
    }
    if (active.length > 1) {
      findings.push(broken(`the ${SIDE_NAMES[side]} config lists peermesh ${active.length} times`, REINSTALL));
    }
    for (const listing of active) {
      const { path } = listing.file;
      findings.push(await checkCopy(listing, side));
      if (side !== "server") continue;
      const { options, problems } = readOptions(optionsOf(listing), { ...process.env, PEERMESH_NAME: undefined });
      const mend = `Correct it there. ${join(THIS_COPY, "docs", "options.md")} lists the options.`;
      findings.push(...problems.map((problem) => broken(`${path}: ${problem}`, mend)));
      if ((await real(options.storageDir)) === (await real(storageDir))) continue;
      otherStores.add(options.storageDir);
      const text = `${path} sets storageDir to ${options.storageDir}, and this command uses ${storageDir}, so it sees other peers than OpenCode does`;
      findings.push(warning(text, `Set PEERMESH_DIR to ${options.storageDir} in your shell, or drop the option.`));
    }
    findings.push(...cautions(config).map(({ text, mend, fatal }) => (fatal ? broken : warning)(text, mend)));
  }
  return { findings, otherStores: [...otherStores] };
}

export async function checkHost(): Promise<Finding[]> {
  const supported = SUPPORTED.map(({ major, minor }) => `${major}.${minor} or a later ${major}.x`).join(", or ");
  const mend = `Put OpenCode ${supported} on PATH.`;
  let output: string;
  try {
    const limits = { timeout: VERSION_TIMEOUT_MS, killSignal: "SIGKILL" } as const;
    output = (await promisify(execFile)("opencode", ["--version"], limits)).stdout;
  } catch (error) {
    // The desktop app and editors bring their own.
    if (errorCode(error) === "ENOENT") return [warning("opencode is not on PATH, so its version is unknown", mend)];
    return [
      broken(`opencode --version failed or took over ${VERSION_TIMEOUT_MS} ms: ${oneLine(errorText(error))}`, mend),
    ];
  }
  const [version, major, minor] = /(\d+)\.(\d+)\.\d+\S*/.exec(output) ?? [];
  if (!version || version.startsWith("0.0.0")) {
    return [warning(`opencode --version names no release: ${JSON.stringify(oneLine(output))}`, mend)];
  }
  const fits = SUPPORTED.some((oldest) => oldest.major === Number(major) && oldest.minor <= Number(minor));
  return [fits ? ok(`OpenCode ${version}`) : broken(`OpenCode ${version} is not supported`, mend)];
}
