import { isBuiltin } from "node:module";
import { posix } from "node:path";
import { asTable, collectStrings } from "../../../../project/checks/parsed.js";
import { listAncestors, PACKAGE_JSON } from "../../../../project/checks/paths.js";
import { type Files, memoize } from "../../repo/files.js";
import type { Target } from "../module.js";

const EXTENSIONS = [".ts", ".tsx", ".js", ".jsx", ".mts", ".cts", ".mjs", ".cjs", ".d.ts", ".json"];
const SOURCE_EXTENSIONS: Record<string, string[]> = {
  ".js": [".ts", ".tsx", ".jsx", ".d.ts"],
  ".jsx": [".tsx"],
  ".mjs": [".mts", ".d.mts"],
  ".cjs": [".cts", ".d.cts"],
};
const DEPENDENCIES = ["dependencies", "devDependencies", "peerDependencies", "optionalDependencies"];
const PACKAGE = /^(?:@[a-z0-9][\w.-]*\/)?[a-z0-9][\w.-]*(?=\/|$)/;
/** Given by a runtime or a framework, whatever the manifest says. */
const PROVIDED =
  /^(?:bun|vscode|electron|k6|meteor|atom|pnpapi|server-only|client-only|@(?:theme[\w-]*|site|generated|docusaurus|ember|glimmer)\/.*|@jest\/globals)$/;
const TOOL_CONFIG =
  /(?:^|\/)(?:[^/]*\.conf(?:ig)?(?:\.\w+)+|\.babelrc[^/]*|webpack[^/]*|deno\.jsonc?|import[-_]?map\.json)$/;

interface Options {
  baseUrl?: string;
  paths?: { folder: string; map: Record<string, unknown> };
  /** `rootDirs` is set, so a relative import may resolve in another folder. */
  merged?: boolean;
  broken?: boolean;
}

/** Looks a source up in a map with `*` patterns, such as `paths`, `imports` or `exports`. */
function applyPathMap(map: Record<string, unknown>, source: string): string[] | undefined {
  if (Object.hasOwn(map, source)) return collectStrings(map[source]);
  for (const key of Object.keys(map).sort((a, b) => b.indexOf("*") - a.indexOf("*"))) {
    const [head = "", tail] = key.split("*");
    if (tail === undefined || !source.startsWith(head) || !source.endsWith(tail)) continue;
    const middle = source.slice(head.length, source.length - tail.length);
    return collectStrings(map[key]).map((target) => target.split("*").join(middle));
  }
  return undefined;
}

function listCandidates(base: string): string[] {
  const extension = posix.extname(base);
  const sources = (SOURCE_EXTENSIONS[extension] ?? []).map((other) => base.slice(0, -extension.length) + other);
  const indexes = EXTENSIONS.map((each) => posix.join(base, `index${each}`));
  return base.endsWith("/") ? indexes : [base, ...sources, ...EXTENSIONS.map((each) => base + each), ...indexes];
}

export class JsResolver {
  private workspaces: Promise<Map<unknown, string>> | undefined;
  private toolConfigs: Promise<(string | undefined)[]> | undefined;

  constructor(private readonly files: Files) {}

  async resolve(from: string, written: string): Promise<Target> {
    const source = written.replace(/(?<=.)[?#].*$/, "");
    if (/[:!]|^\/|^$/.test(source) || isBuiltin(source)) return undefined;
    const target = await this.locate(from, source);
    return target?.kind === "file" && source !== written ? { ...target, opaque: true } : target;
  }

  private async locate(from: string, source: string): Promise<Target> {
    const folder = posix.dirname(from);
    const configs = await this.readConfigs(folder);
    if (/^\.\.?(?:\/|$)/.test(source)) {
      const target = this.resolveFirst([posix.join(folder, source.replace(/(?<=^|\/)\.\.?$/, "$&/"))]);
      return target?.kind === "missing" && configs.some((config) => config.merged) ? undefined : target;
    }
    let aliased: Target;
    for (const { baseUrl, paths } of configs) {
      const bases = paths && applyPathMap(paths.map, source)?.map((path) => posix.join(baseUrl ?? paths.folder, path));
      const target = this.resolveFirst([...(bases ?? []), ...(baseUrl ? [posix.join(baseUrl, source)] : [])]);
      if (target?.kind === "file" || (!target && (bases || baseUrl))) return target;
      if (bases && !Object.hasOwn(paths.map, "*")) aliased ??= target;
    }
    const manifests = listAncestors(from)
      .map((each) => posix.join(each, "package.json"))
      .filter((path) => this.files.has(path));
    const [manifest] = manifests;
    if (!manifest) return aliased;
    const contents = await Promise.all(manifests.map(this.files.json));
    if (source.startsWith("#")) {
      const targets = applyPathMap(asTable(contents[0]?.imports), source);
      if (!targets?.every((target) => target.startsWith("./"))) return aliased;
      const target = this.resolveFirst(targets.map((path) => posix.join(posix.dirname(manifest), path)));
      return target?.kind === "file" && new Set(targets).size > 1 ? { ...target, opaque: true } : target;
    }
    const name = PACKAGE.exec(source)?.[0];
    if (!name) return aliased;
    const workspace = await this.workspace(name);
    if (workspace) return this.entry(workspace, `.${source.slice(name.length)}`);
    const types = `@types/${name.replace(/^@(.*)\//, "$1__")}`;
    const declared = contents.flatMap((each) => DEPENDENCIES.flatMap((key) => Object.keys(asTable(each?.[key]))));
    if (declared.includes(name) || declared.includes(types)) return undefined;
    if (aliased) return aliased;
    if (contents.includes(undefined) || configs.some((config) => config.broken) || PROVIDED.test(name))
      return undefined;
    return (await this.mayBeAlias(from, name)) ? undefined : { kind: "undeclared", name, manifest };
  }

  private resolveFirst(bases: string[]): Target {
    const candidates = bases.flatMap(listCandidates);
    const path = candidates.find((each) => this.files.has(each));
    if (path) return { kind: "file", path };
    // A bundler may resolve `x` to `x.vue`, to `x.ios.ts`, or through a folder's own package.json.
    const unsure = (base: string): boolean =>
      this.files.isOutOfSight(base) ||
      this.files.has(posix.join(base, "package.json")) ||
      this.files
        .inside(posix.dirname(base))
        .some((other) => other.startsWith(`${base}.`) && !/\.(?:test|spec|stories)\./.test(other)) ||
      this.files.inside(base).some((other) => /^index\.(?!test|spec)/.test(posix.basename(other)));
    return bases.length === 0 || bases.some(unsure) ? undefined : { kind: "missing", candidates };
  }

  /** A package of this repository. Its entry points are often built, so one that is not there is no mistake. */
  private async entry(manifest: string, subpath: string): Promise<Target> {
    const { exports, main, source } = (await this.files.json(manifest)) ?? {};
    const whole = subpath === "." ? collectStrings([exports, source, main, "index"]) : [subpath];
    const isMap = Object.keys(asTable(exports)).some((key) => key.startsWith("."));
    const paths = isMap ? (applyPathMap(asTable(exports), subpath) ?? []) : whole;
    const entries = paths.map((path) => posix.join(posix.dirname(manifest), path));
    const count = exports || main ? collectStrings([exports, source, main]).length : 1;
    const target = this.resolveFirst(entries.slice(0, count));
    return target?.kind === "file"
      ? { ...target, opaque: new Set(collectStrings(isMap ? entries : exports)).size > 1 }
      : undefined;
  }

  private async workspace(name: string): Promise<string | undefined> {
    const readName = async (path: string) => [(await this.files.json(path))?.name, path] as const;
    this.workspaces ??= Promise.all(this.files.matching(PACKAGE_JSON).map(readName)).then((pairs) => new Map(pairs));
    return (await this.workspaces).get(name);
  }

  /** A local folder has this name, or a tool's configuration mentions it. */
  private async mayBeAlias(from: string, name: string): Promise<boolean> {
    const head = name.split("/")[0] ?? name;
    const roots = listAncestors(from).flatMap((folder) => [folder, posix.join(folder, "src")]);
    if (roots.some((root) => this.files.inside(posix.join(root, head.replace(/^@/, ""))).length > 0)) return true;
    this.toolConfigs ??= Promise.all(this.files.matching(TOOL_CONFIG).map(this.files.text));
    const key = new RegExp(`(?:find:\\s*)\\W+${head}\\b|(?<![\\w-])${head}(?:/[^\\s"']*)?\\$?["']?\\s*:`);
    return (await this.toolConfigs).some((text) => text !== undefined && key.test(text));
  }

  /** Any of the configurations above a file may be the one that includes it. */
  private readonly readConfigs = memoize(async (folder): Promise<Options[]> => {
    const own = this.files.inside(folder).filter((path) => /(?:^|\/)[jt]sconfig[^/]*\.json$/.test(path));
    const outer = folder === "." ? [] : await this.readConfigs(posix.dirname(folder));
    return [...(await Promise.all(own.map((path) => this.options(path, [])))), ...outer];
  });

  private async options(path: string, seen: string[]): Promise<Options> {
    const config = seen.includes(path) ? undefined : await this.files.json(path);
    if (!config) return { broken: true };
    const folder = posix.dirname(path);
    const options: Options = {};
    for (const parent of collectStrings(config.extends).filter((each) => each.startsWith("."))) {
      const file = posix.join(folder, parent.endsWith(".json") ? parent : `${parent}.json`);
      Object.assign(options, await this.options(file, [...seen, path]));
    }
    const { baseUrl, paths, rootDirs } = asTable(config.compilerOptions);
    if (typeof baseUrl === "string") options.baseUrl = posix.join(folder, baseUrl);
    if (paths) options.paths = { folder, map: asTable(paths) };
    if (rootDirs) options.merged = true;
    return options;
  }
}
