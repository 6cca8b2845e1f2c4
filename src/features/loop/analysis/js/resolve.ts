import { isBuiltin } from "node:module";
import { posix } from "node:path";
import { asTable, type Files, foldersAbove, memo, stringsIn } from "../files.js";
import type { Target } from "../module.js";

const EXTENSIONS = [".ts", ".tsx", ".js", ".jsx", ".mts", ".cts", ".mjs", ".cjs", ".d.ts", ".json"];
const SOURCES_OF: Record<string, string[]> = {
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
  /** Files may come from where this cannot see. */
  merged?: boolean;
  broken?: boolean;
}

/** What a map with `*` patterns, as in `paths`, `imports` and `exports`, makes of a source. */
function mapped(map: Record<string, unknown>, source: string): string[] | undefined {
  if (Object.hasOwn(map, source)) return stringsIn(map[source]);
  for (const key of Object.keys(map).sort((a, b) => b.indexOf("*") - a.indexOf("*"))) {
    const [head = "", tail] = key.split("*");
    if (tail === undefined || !source.startsWith(head) || !source.endsWith(tail)) continue;
    const middle = source.slice(head.length, source.length - tail.length);
    return stringsIn(map[key]).map((target) => target.split("*").join(middle));
  }
  return undefined;
}

function candidatesOf(base: string): string[] {
  const extension = posix.extname(base);
  const sources = (SOURCES_OF[extension] ?? []).map((other) => base.slice(0, -extension.length) + other);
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
    const configs = await this.configsFor(folder);
    if (/^\.\.?(?:\/|$)/.test(source)) {
      const target = this.among([posix.join(folder, source.replace(/(?<=^|\/)\.\.?$/, "$&/"))]);
      return target?.kind === "missing" && configs.some((config) => config.merged) ? undefined : target;
    }
    let aliased: Target;
    for (const { baseUrl, paths } of configs) {
      const bases = paths && mapped(paths.map, source)?.map((path) => posix.join(baseUrl ?? paths.folder, path));
      const target = this.among([...(bases ?? []), ...(baseUrl ? [posix.join(baseUrl, source)] : [])]);
      if (target?.kind === "file" || (!target && (bases || baseUrl))) return target;
      if (bases && !Object.hasOwn(paths.map, "*")) aliased ??= target;
    }
    const manifests = foldersAbove(from)
      .map((each) => posix.join(each, "package.json"))
      .filter((path) => this.files.has(path));
    const [manifest] = manifests;
    if (!manifest) return aliased;
    const contents = await Promise.all(manifests.map(this.files.json));
    if (source.startsWith("#")) {
      const targets = mapped(asTable(contents[0]?.imports), source);
      if (!targets?.every((target) => target.startsWith("./"))) return aliased;
      const target = this.among(targets.map((path) => posix.join(posix.dirname(manifest), path)));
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

  private among(bases: string[]): Target {
    const candidates = bases.flatMap(candidatesOf);
    const path = candidates.find((each) => this.files.has(each));
    if (path) return { kind: "file", path };
    // `x.vue`, `x.ios.ts` or a folder's own manifest may answer to `x`, by rules that belong to a bundler.
    const unsure = (base: string): boolean =>
      this.files.outOfSight(base) ||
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
    const whole = subpath === "." ? stringsIn([exports, source, main, "index"]) : [subpath];
    const isMap = Object.keys(asTable(exports)).some((key) => key.startsWith("."));
    const entries = (isMap ? (mapped(asTable(exports), subpath) ?? []) : whole).map((path) =>
      posix.join(posix.dirname(manifest), path),
    );
    const target = this.among(entries.slice(0, exports || main ? stringsIn([exports, source, main]).length : 1));
    return target?.kind === "file"
      ? { ...target, opaque: new Set(stringsIn(isMap ? entries : exports)).size > 1 }
      : undefined;
  }

  private async workspace(name: string): Promise<string | undefined> {
    this.workspaces ??= Promise.all(
      this.files
        .matching(/(?:^|\/)package\.json$/)
        .map(async (path) => [(await this.files.json(path))?.name, path] as const),
    ).then((pairs) => new Map(pairs));
    return (await this.workspaces).get(name);
  }

  /** A local folder has this name, or a tool's configuration mentions it. */
  private async mayBeAlias(from: string, name: string): Promise<boolean> {
    const head = name.split("/")[0] ?? name;
    const roots = foldersAbove(from).flatMap((folder) => [folder, posix.join(folder, "src")]);
    if (roots.some((root) => this.files.inside(posix.join(root, head.replace(/^@/, ""))).length > 0)) return true;
    this.toolConfigs ??= Promise.all(this.files.matching(TOOL_CONFIG).map(this.files.text));
    const key = new RegExp(`(?:find:\\s*)\\W+${head}\\b|(?<![\\w-])${head}(?:/[^\\s"']*)?\\$?["']?\\s*:`);
    return (await this.toolConfigs).some((text) => text !== undefined && key.test(text));
  }

  /** Any of the configurations above a file may be the one that includes it. */
  private readonly configsFor = memo(async (folder): Promise<Options[]> => {
    const own = this.files.inside(folder).filter((path) => /(?:^|\/)[jt]sconfig[^/]*\.json$/.test(path));
    const outer = folder === "." ? [] : await this.configsFor(posix.dirname(folder));
    return [...(await Promise.all(own.map((path) => this.options(path, [])))), ...outer];
  });

  private async options(path: string, seen: string[]): Promise<Options> {
    const config = seen.includes(path) ? undefined : await this.files.json(path);
    if (!config) return { broken: true };
    const folder = posix.dirname(path);
    const options: Options = {};
    for (const parent of stringsIn(config.extends).filter((each) => each.startsWith("."))) {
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
