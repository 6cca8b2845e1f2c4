import { posix } from "node:path";
import picomatch from "picomatch";
import { parse } from "smol-toml";
import { parseOrEmpty, toStringList } from "./parsed.js";
import { listAncestors } from "./paths.js";
import { createSuite, findFolders, findNearest, type Layout, quotePath, type Suite } from "./suite.js";

interface Cargo {
  package: { workspace?: unknown };
  workspace: { members?: unknown; exclude?: unknown; "default-members"?: unknown };
}

/** One command for each workspace, and one for each crate that is in none. */
export function findRustSuites(layout: Layout): Suite[] {
  const crates = findFolders(layout, "Cargo.toml");
  const readText = (folder: string) => layout.texts.get(posix.join(folder, "Cargo.toml")) ?? "";
  const manifests = new Map(crates.map((folder) => [folder, parseOrEmpty<Cargo>(parse, readText(folder))]));
  const workspaces = crates.filter((folder) => manifests.get(folder)?.workspace);
  const listed = (top: string, key: "members" | "exclude") =>
    toStringList(manifests.get(top)?.workspace?.[key]).map((path) => posix.join(top, path, "."));

  /** The listed members, and their path dependencies, which Cargo makes members too. */
  function listMembers(top: string): Set<string> {
    const globs = listed(top, "members");
    const matches = (folder: string) => globs.includes(folder) || picomatch.isMatch(folder, globs, { dot: true });
    const members = new Set([top, ...crates.filter(matches)]);
    for (const member of members)
      for (const [, path = ""] of readText(member).matchAll(/^[^#\n]*\bpath\s*=\s*["']([^"']+)/gm))
        members.add(posix.join(member, path, "."));
    return members;
  }
  const members = new Map(workspaces.map((top) => [top, listMembers(top)]));

  function createCrateSuite(folder: string): Suite {
    const { workspace, package: root } = manifests.get(folder) ?? {};
    // Plain `cargo test` runs only the root package or the default members, if there are any.
    const all = workspace && (root || workspace["default-members"]) ? " --workspace" : "";
    const place = folder === "." ? "" : ` --manifest-path ${quotePath(`${folder}/Cargo.toml`)}`;
    return createSuite("rust", folder, { command: `cargo test${all}${place}`, definition: "", folder });
  }

  return crates.map((folder): Suite => {
    const [named] = toStringList(manifests.get(folder)?.package?.workspace);
    const top = named ? posix.join(folder, named, ".") : findNearest(workspaces, posix.join(folder, "Cargo.toml"));
    if (top === undefined || top === folder) return createCrateSuite(folder);
    const isExcluded = listed(top, "exclude").some((path) => [folder, ...listAncestors(folder)].includes(path));
    if (isExcluded) return createCrateSuite(folder);
    if (members.get(top)?.has(folder)) return { ...createCrateSuite(top), folder };
    const gap = `the workspace in ${posix.join(top, "Cargo.toml")} does not list this crate, so Cargo cannot test it. Add it to \`members\` or \`exclude\`.`;
    return { language: "rust", folder, gap };
  });
}
