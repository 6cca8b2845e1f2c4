import { isJs, isPython } from "../../../project/checks/paths.js";
import type { Tree } from "../../../project/tree.js";
import { Files, memoize } from "../repo/files.js";
import { JsResolver } from "./js/resolve.js";
import type { Import, Module, Target } from "./module.js";
import { PythonResolver } from "./python/resolve.js";

/** A tree as modules. A file is parsed at most once, and a parser is loaded by the first file that needs it. */
export class CodeBase {
  private readonly js: JsResolver;
  private readonly python: PythonResolver;

  private constructor(readonly files: Files) {
    this.js = new JsResolver(files);
    this.python = new PythonResolver(files);
  }

  static async load(tree: Tree): Promise<CodeBase> {
    return new CodeBase(new Files(tree, await tree.files()));
  }

  /** Undefined for a file that is absent, in another language, or does not parse. */
  readonly module = memoize(async (path): Promise<Module | undefined> => {
    const text = isJs(path) || isPython(path) ? await this.files.text(path) : undefined;
    if (text === undefined) return undefined;
    if (isJs(path)) return (await import("./js/module.js")).parseJs(path, text);
    return (await import("./python/module.js")).parsePython(text);
  });

  resolve(from: string, source: string): Promise<Target> {
    return (isPython(from) ? this.python : this.js).resolve(from, source);
  }

  async listFiles(from: string, { source, names }: Import): Promise<string[]> {
    const inner = isPython(from) ? names.map((name) => source + (source.endsWith(".") ? "" : ".") + name) : [];
    const targets = await Promise.all([source, ...inner].map((each) => this.resolve(from, each)));
    return targets.flatMap((target) => (target?.kind === "file" ? target.path : []));
  }

  /** True only if the module surely has no such name. */
  async lacks(path: string, name: string, seen = new Set<string>()): Promise<boolean> {
    if (seen.has(path)) return true;
    seen.add(path);
    const module = await this.module(path);
    if (!module || module.open || module.exports.has(name) || /^__\w+__$/.test(name)) return false;
    // Declarations beside a file may add types to it.
    if (this.files.has(isPython(path) ? `${path}i` : path.replace(/\.([cm]?)jsx?$|$/, ".d.$1ts"))) return false;
    // A name that is taken from a Python package may be a module in it.
    const inner = /(?:^|\/)__init__\.pyi?$/.test(path) && this.python.submodule(path, name);
    if (inner !== false && (inner?.kind !== "missing" || (await this.files.ignoresAny(inner.candidates)))) return false;
    for (const source of name === "default" ? [] : module.stars) {
      const target = await this.resolve(path, source);
      if (target?.kind !== "file" || target.opaque || !(await this.lacks(target.path, name, seen))) return false;
    }
    return true;
  }
}

/** The repository's files that each of these imports. A file that cannot be read as code imports none. */
export async function listImportedFiles(tree: Tree, paths: string[]): Promise<Map<string, string[]>> {
  const code = await CodeBase.load(tree);
  const entries = paths.map(async (path): Promise<[string, string[]]> => {
    const imports = (await code.module(path))?.imports ?? [];
    const files = await Promise.all(imports.map((each) => code.listFiles(path, each)));
    return [path, [...new Set(files.flat())].filter((file) => file !== path)];
  });
  return new Map(await Promise.all(entries));
}
