/**
 * esbuild makes a chunk for each set of files that the same `import()` calls reach. With our many lazy imports, that
 * splits a start into a hundred chunks, and each costs time to load. So we group the files by which of the paths below
 * load them. Whoever imports one file of a group then imports all of it, which makes the group one chunk.
 */
import { resolve } from "node:path";

const PLUGIN = [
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
];

/** What a user waits for, each with the files that it imports, at once or lazily. */
const QUICK_PATHS = {
  list: ["hosts/cli/program", "features/index", "features/monitor/list"],
  send: ["hosts/cli/program", "features/index", "features/messaging/cli"],
  plugin: PLUGIN,
  mesh: [...PLUGIN, "sessions/manager", "delivery/handle"],
};

const toFile = (name) => `src/${name}.ts`;

/** Takes the metafile of a plain build. Gives the edit of each source, and the plugin that the edits need. */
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
  const roots = new Set(Object.values(QUICK_PATHS).flat().map(toFile));
  for (const [name, files] of Object.entries(QUICK_PATHS)) {
    for (const file of reach(files.map(toFile)))
      if (used.has(file) && !/^src\/[^/]+$/.test(file)) groupOf.set(file, `${groupOf.get(file) ?? "group"}-${name}`);
  }

  const findGroups = (files) => new Set(reach(files).flatMap((file) => groupOf.get(file) ?? []));
  const importGroups = (files) => [...findGroups(files)].map((group) => `\nimport "${group}";`).join("");

  /** A lazy import of a group's file goes to the group, or else the file would get a chunk that only re-exports it. */
  function edit(file, text) {
    let edited = text;
    for (const { path, original, kind } of inputs[file].imports) {
      if (kind !== "dynamic-import" || !roots.has(path) || !groupOf.has(path)) continue;
      const call = `import("${groupOf.get(path)}").then((group) => group["${path}"])`;
      edited = edited.replace(/(?<!typeof )import\("([^"]+)"\)/g, (whole, name) => (name === original ? call : whole));
    }
    return entries.has(file) ? edited + importGroups([file]) : edited;
  }

  /** A group's packages come with the sources that import them. */
  function loadGroup({ path: group }) {
    const sources = [...groupOf.keys()].filter((file) => groupOf.get(file) === group && file.startsWith("src/"));
    const lines = sources.map(
      (file) => `\n${roots.has(file) ? `export * as "${file}" from` : "import"} ${JSON.stringify(resolve(file))};`,
    );
    return { contents: importGroups(sources) + lines.join(""), resolveDir: "." };
  }

  function setup(bundler) {
    bundler.onResolve({ filter: /^group-/ }, ({ path }) => ({ path, namespace: "group" }));
    bundler.onLoad({ filter: /./, namespace: "group" }, loadGroup);
  }

  return { edit, plugin: { name: "shared-chunks", setup } };
}
