import { posix } from "node:path";
import { listAncestors } from "../../../../project/checks/paths.js";
import { type Files, memoize } from "../../repo/files.js";
import type { Target } from "../module.js";
import { MANIFEST, mayProvide, readDeclared, STANDARD } from "./packages.js";

const FORMS = ["/__init__.py", ".py", "/__init__.pyi", ".pyi"];
/** A package that does this may serve modules that have no file. */
const IMPORT_HOOK = /\b(?:meta_path|__path__|declare_namespace)\b|\bsys\.modules\[/;

export class PythonResolver {
  private homes: Map<string, Set<string>> | undefined;
  private manifests: Promise<{ path: string; names: string[]; lists: boolean }[]> | undefined;

  constructor(private readonly files: Files) {}

  async resolve(from: string, source: string): Promise<Target> {
    const target = await this.locate(from, source);
    if (target?.kind !== "missing") return target;
    const packages = listAncestors(target.candidates[0] ?? "").map((folder) => posix.join(folder, "__init__.py"));
    const texts = await Promise.all(packages.map(this.files.text));
    return texts.some((text) => IMPORT_HOOK.test(text ?? "")) ? undefined : target;
  }

  private async locate(from: string, source: string): Promise<Target> {
    const dots = /^\.*/.exec(source)?.[0].length ?? 0;
    const parts = source.slice(dots).split(".").filter(Boolean);
    const relative = posix.join(posix.dirname(from), "../".repeat(Math.max(dots - 1, 0)), ...parts);
    if (dots > 0) return this.at(relative.replace(/\/$/, ""), parts.length === 0);
    const [head = ""] = parts;
    if (STANDARD.has(head) || head.startsWith("_")) return undefined;
    const homes = this.findHomes(head);
    const near = listAncestors(from).flatMap((folder) => [folder, posix.join(folder, "src")]);
    // Inside a package, a neighbour is not found by its bare name.
    const nearestFirst = new Set([...near.filter((root) => homes.has(root)), ...homes]);
    const roots = [...nearestFirst].filter((root) => !this.isPackage(root));
    const targets = roots.map((root) => this.at(posix.join(root, ...parts)));
    const found = targets.filter((target) => target?.kind === "file");
    const provider = await this.provider(head);
    if (found[0]) {
      const inReach = roots.some((root, at) => targets[at] === found[0] && near.includes(root));
      const opaque = found.length > 1 || (!inReach && parts.length === 1 && !found[0].path.includes("__init__"));
      return provider && !inReach ? undefined : { ...found[0], opaque };
    }
    if (homes.size > 0) {
      // A namespace package may have its other parts in any distribution.
      const own = roots.some((root) => near.includes(root) && (this.isPackage(posix.join(root, head)) || !provider));
      return own && targets.every((target) => target?.kind === "missing") ? targets[0] : undefined;
    }
    const above = listAncestors(from);
    const manifest = (await this.manifests)?.find(
      ({ path, lists }) => lists && above.includes(posix.dirname(path.replace(/requirements\/(?=[^/]+$)/, ""))),
    );
    return provider || !manifest ? undefined : { kind: "undeclared", name: head, manifest: manifest.path };
  }

  /** What `from package import name` finds if `name` is a module. */
  submodule(init: string, name: string): Target {
    return this.at(posix.join(posix.dirname(init), name));
  }

  private isPackage(folder: string): boolean {
    return folder !== "." && this.files.has(`${folder}/__init__.py`);
  }

  private at(base: string, folderOnly = false): Target {
    const forms = FORMS.filter((form) => !folderOnly || form.startsWith("/"));
    const candidates = forms.map((form) => posix.normalize(base + form));
    const path = candidates.find((each) => this.files.has(each));
    if (path) return { kind: "file", path };
    const siblings = this.files.inside(posix.dirname(base));
    const built = siblings.some(
      (other) =>
        other.startsWith(`${base}.`) ||
        (`${base}_`.startsWith(other.replace(/\.proto$/, "_pb2_")) && other.endsWith(".proto")),
    );
    // Built modules often have private names, and a plain module can register submodules when it runs.
    const unsure = built || posix.basename(base).startsWith("_") || this.files.has(`${posix.dirname(base)}.py`);
    if (unsure || this.files.inside(base).length > 0 || this.files.isOutOfSight(base)) return undefined;
    return { kind: "missing", candidates };
  }

  /** The folders that hold a module or a folder of modules by this name. */
  private findHomes(name: string): Set<string> {
    if (!this.homes) {
      this.homes = new Map();
      for (const path of this.files.matching(/\.(?:py[ix]?|so|pyd)$/)) {
        const steps = path.split("/");
        for (const [at, step] of steps.entries()) {
          const key = step.replace(/\..*/, "");
          this.homes.set(key, (this.homes.get(key) ?? new Set<string>()).add(steps.slice(0, at).join("/") || "."));
        }
      }
    }
    return this.homes.get(name) ?? new Set();
  }

  private readonly provider = memoize(async (module): Promise<boolean> => {
    this.manifests ??= Promise.all(
      this.files.matching(MANIFEST).map(async (path) => ({ path, ...(await readDeclared(this.files, path)) })),
    );
    return (await this.manifests).some(({ names }) => mayProvide(names, module));
  });
}
