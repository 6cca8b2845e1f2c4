/** Bundles src/ and the packages that it uses into dist/. docs/architecture.md says what goes where. */
import { chmod, cp, mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { build } from "esbuild";
import { listLicences } from "./licences.mjs";
import { planSharedChunks } from "./shared-chunks.mjs";

/** The last two run as a thread and as a program. */
const ENTRIES = ["server", "tui", "client", "cli", "features/fetch/markdown/thread", "hosts/agents/relay"];
const SDK = "node_modules/@opencode-ai/plugin";
const LICENCES = "dist/THIRD-PARTY-LICENSES.txt";

/** A bundled CommonJS package gets Node's own modules through this. */
const REQUIRE = `
import { createRequire as createNodeRequire } from "node:module";
function require(id) { return createNodeRequire(import.meta.url)(id); }
`;

const OPTIONS = {
  entryPoints: ENTRIES.map((name) => `src/${name}.ts`),
  outbase: "src",
  outdir: "dist",
  chunkNames: "chunks/[name]-[hash]",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20.15",
  // jsonc-parser's "main" loads its parts in a way that no bundler can follow.
  mainFields: ["module", "main"],
  // These two load their own files at run time.
  external: ["proper-lockfile", "terminal-kit"],
  // Names stay, so that a stack trace can be read without the source map.
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  legalComments: "none",
  metafile: true,
  write: false,
  logLevel: "warning",
};

/** esbuild drops the unused parts of zod, such as its 40 languages, only if it is imported as a namespace. */
const trimZod = {
  name: "trim-zod",
  setup(bundler) {
    const sources = resolve("src");
    bundler.onLoad({ filter: /\.ts$/ }, async ({ path }) => {
      if (!path.startsWith(sources)) return undefined;
      const text = (await readFile(path, "utf8")).replace('import { z } from "zod"', 'import * as z from "zod"');
      return { contents: text + (plan?.listImports(path) ?? ""), loader: "ts" };
    });
  },
};

let plan;
plan = planSharedChunks((await build({ ...OPTIONS, plugins: [trimZod] })).metafile);
const { outputFiles, metafile } = await build({ ...OPTIONS, sourcemap: true, plugins: [trimZod, plan.plugin] });

for (const { path, text } of outputFiles) {
  const needsRequire = path.endsWith(".js") && text.includes("Dynamic require of");
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, needsRequire ? text.replace(/\n(?=\/\/# sourceMappingURL=.*\n$)/, REQUIRE) : text);
}
await chmod("dist/cli.js", 0o755);

const written = new Set(outputFiles.map(({ path }) => path));
for (const name of await readdir("dist", { recursive: true })) {
  if (/\.js(\.map)?$/.test(name) && !written.has(resolve("dist", name))) await rm(join("dist", name));
}

// The SDK is copied, because as a dependency it would bring 50 MB that only its types refer to.
for (const name of ["package.json", "dist"]) await cp(join(SDK, name), join("dist/sdk", name), { recursive: true });
await writeFile(LICENCES, await listLicences([...Object.keys(metafile.inputs), `${SDK}/package.json`]));
