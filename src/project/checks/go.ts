import { posix } from "node:path";
import { createSuite, findFolders, findNearest, inFolder, type Layout, type Suite } from "./suite.js";

/** `./...` stops at the edge of a module, even in a workspace, so each module has its own command. */
export function findGoSuites(layout: Layout): Suite[] {
  const modules = findFolders(layout, "go.mod");
  const workspaces = findFolders(layout, "go.work");
  // A module that only pins tools has no package, and `go test` fails on that.
  const sources = [...layout.paths].filter((path) => path.endsWith(".go") && posix.basename(path) !== "tools.go");
  const withCode = new Set(sources.map((path) => findNearest(modules, path)));
  return modules
    .filter((folder) => withCode.has(folder))
    .map((folder) => {
      const top = findNearest(workspaces, posix.join(folder, "go.mod"));
      const isOutside = top !== undefined && !listUsedModules(layout, top).includes(folder);
      const command = inFolder(folder, `${isOutside ? "GOWORK=off " : ""}go test ./...`);
      return createSuite("go", folder, { command, definition: "" });
    });
}

function listUsedModules({ texts }: Layout, top: string): string[] {
  const text = (texts.get(posix.join(top, "go.work")) ?? "").replace(/\/\/.*/g, "");
  return [...text.matchAll(/^\s*use\s*(?:\(([^)]*)\)|(.+))/gm)]
    .flatMap(([, block, single]) => (block ?? single ?? "").match(/"[^"]*"|\S+/g) ?? [])
    .map((path) => posix.join(top, path.replaceAll('"', ""), "."));
}
