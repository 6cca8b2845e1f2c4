/**
 * esbuild makes a chunk for each set of files that the same `import()` calls reach. With our many lazy imports, that
 * splits a start into a hundred chunks, and each costs time to load. So we group the files by which of the paths below
 * load them. Whoever imports one file of a group then imports all of it, which makes the group one chunk.
 */
import { relative, resolve } from "node:path";

/** What a user waits for, each with the files that it imports, at once or lazily. */
const QUICK_PATHS = {
  hook: ["hosts/mcp/hook/command"],
  list: ["hosts/cli/program", "features/index", "features/monitor/list"],
  send: ["hosts/cli/program", "features/index", "features/messaging/cli"],
  plugin: [
    "server",
    "features/messaging/tools",
    "features/messaging/commands",
    "features/team/requests",
    "features/state/tools",
    "features/state/todos/tools",
    "features/skills/tools",
    "features/skills/agents/tools",
    "features/reservations/tools",
    "features/reservations/hooks",
    "features/workers/supervisor",
    "features/workers/own-worktree",
    "features/workers/tools",
    "features/landing/tools",
    "features/landing/conflicts/hooks",
    "features/plan/command",
  ],
};

/** Takes the metafile of a plain build. Gives the imports to add to each source file, and the plugin that resolves them. */
export function planSharedChunks({ inputs, outputs }) {
  const used = new Set(Object.values(outputs).flatMap((output) => Object.keys(output.inputs)));
  const entries = new Set(Object.values(outputs).map(({ entryPoint }) => entryPoint));

  /** These files and all that they import at once. A path that names a deleted feature just has fewer files. */
  function reach(files) {
    const found = new Set(files.filter((file) => inputs[file]));
    for (const file of found) {
      for (const { path, kind, external } of inputs[file].imports)
        if (!external && kind !== "dynamic-import") found.add(path);
    }
    return [...found];
  }

  const groupOf = new Map();
  for (const [name, roots] of Object.entries(QUICK_PATHS)) {
    for (const file of reach(roots.map((root) => `src/${root}.ts`)))
      if (used.has(file) && !/^src\/[^/]+$/.test(file)) groupOf.set(file, `${groupOf.get(file) ?? "group"}:${name}`);
  }

  const formatImports = (names) => [...new Set(names)].map((name) => `\nimport ${JSON.stringify(name)};`).join("");
  const findGroups = (files) => reach(files).flatMap((file) => groupOf.get(file) ?? []);
  const listMembers = (group) => [...groupOf.keys()].filter((file) => groupOf.get(file) === group);

  return {
    listImports(path) {
      const file = relative(".", path);
      return entries.has(file) ? formatImports(findGroups([file])) : "";
    },
    plugin: {
      name: "shared-chunks",
      setup(bundler) {
        bundler.onResolve({ filter: /^group:/ }, ({ path }) => ({ path, namespace: "group" }));
        bundler.onResolve({ filter: /^\//, namespace: "group" }, ({ path }) => ({ path }));
        bundler.onLoad({ filter: /./, namespace: "group" }, ({ path }) => {
          const members = listMembers(path);
          // A package comes with the sources that import it.
          const sources = members.filter((file) => file.startsWith("src/")).map((file) => resolve(file));
          return { contents: formatImports([...findGroups(members), ...sources]) };
        });
      },
    },
  };
}
