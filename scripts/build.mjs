/** Bundles src/ and the packages that it uses into dist/. docs/internals/architecture.md says what goes where. */
import { isAscii } from "node:buffer";
import { readdir, readFile } from "node:fs/promises";
import { join, relative, resolve } from "node:path";
import { build } from "esbuild";
import { listLicences } from "./licences.mjs";
import { replaceDist } from "./replace-dist.mjs";
import { planSharedChunks } from "./shared-chunks.mjs";

const EXPORTS = ["src/server.ts", "src/tui.ts", "src/client.ts"];
const SDK = "node_modules/@opencode-ai/plugin";

/** A bundled CommonJS package gets Node's own modules through this. */
const REQUIRE = `
import { createRequire as createNodeRequire } from "node:module";
function require(id) { return createNodeRequire(import.meta.url)(id); }
`;

/** Tells Bun that a file needs no transpiling. Bun then reads it as Latin-1, so only a file in ASCII may say so. */
const BUN_PRAGMA = "// @bun";

const OPTIONS = {
  outbase: "src",
  outdir: "dist",
  chunkNames: "chunks/[name]-[hash]",
  bundle: true,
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
  // As a literal, string-width's pattern of all emoji would be built twice: once more when its file is parsed.
  supported: { "regexp-set-notation": false },
  legalComments: "none",
  metafile: true,
  write: false,
  logLevel: "warning",
};

/** Adds `explainMissingCode` to each lazy import that is not a type's. */
function explainImports(text) {
  const lazyImport = /(?<!typeof )\bimport\("(?!node:)[^"]+"\)(?!\.[A-Z])/g;
  const edited = text.replace(lazyImport, "$&.catch(explainMissingCode)");
  const source = JSON.stringify(resolve("src/util/errors.ts"));
  return edited === text ? text : `${edited}\nimport { explainMissingCode } from ${source};`;
}

/** In the bundle, the lazy import of a CommonJS file has only a default export, whatever its types say. */
function refuseLazyCommonJs({ inputs }) {
  const faults = Object.entries(inputs).flatMap(([file, { imports }]) =>
    imports
      .filter(({ kind, path }) => kind === "dynamic-import" && inputs[path]?.format === "cjs")
      .map(({ original }) => `${file} imports the CommonJS package "${original}" lazily, which loses its exports.`),
  );
  if (faults.length > 0) throw new Error(`${faults.join("\n")}\nImport it at the top of a file, and load that lazily.`);
}

/** `edit` may change the text of each of our sources, but must move no line. */
function loadSources(edit = (_file, text) => text) {
  const load = async ({ path }) => {
    const file = relative(".", path);
    if (!file.startsWith("src/")) return undefined;
    // esbuild drops the unused parts of zod, such as its 40 languages, only if it is imported as a namespace.
    const text = (await readFile(path, "utf8")).replace('import { z } from "zod"', 'import * as z from "zod"');
    return { contents: edit(file, explainImports(text)), loader: "ts" };
  };
  return { name: "sources", setup: (bundler) => bundler.onLoad({ filter: /\.ts$/ }, load) };
}

/** cli.js shares no chunk, so that a hook is one file. What it imports lazily becomes an entry of the main bundle. */
async function bundleCli() {
  const lazyFiles = new Set();
  const leaveOut = ({ kind, path, resolveDir }) => {
    if (kind !== "dynamic-import") return undefined;
    const name = relative("src", join(resolveDir, path));
    lazyFiles.add(`src/${name.replace(/\.js$/, ".ts")}`);
    return { path: `./${name}`, external: true };
  };
  const plugins = [{ name: "lazy-files", setup: (bundler) => bundler.onResolve({ filter: /^\./ }, leaveOut) }];
  return { ...(await build({ ...OPTIONS, entryPoints: ["src/cli.ts"], sourcemap: true, plugins })), lazyFiles };
}

/** The sources that run as a thread or a program. Whoever starts one names its file with `resolveOwnFile`. */
async function findPrograms() {
  const names = (await readdir("src", { recursive: true })).filter((name) => name.endsWith(".ts"));
  const texts = await Promise.all(names.map((name) => readFile(join("src", name), "utf8")));
  const calls = texts.flatMap((text) => [...text.matchAll(/resolveOwnFile\("dist\/([^"]+)\.js"\)/g)]);
  return new Set(calls.map(([, name]) => `src/${name}.ts`));
}

async function bundleMain(entryPoints) {
  const options = { ...OPTIONS, entryPoints, splitting: true };
  const { metafile } = await build({ ...options, plugins: [loadSources()] });
  refuseLazyCommonJs(metafile);
  const plan = planSharedChunks(metafile);
  return build({
    ...options,
    sourcemap: true,
    banner: { js: BUN_PRAGMA },
    plugins: [loadSources(plan.edit), plan.plugin],
  });
}

function finishCode(text) {
  const code = isAscii(Buffer.from(text)) ? text : text.replace(BUN_PRAGMA, "");
  return code.includes("Dynamic require of") ? code.replace(/\n(?=\/\/# sourceMappingURL=.*\n$)/, REQUIRE) : code;
}

/** The SDK is copied, because as a dependency it would bring 50 MB that only its types refer to. */
async function readSdk() {
  const found = await readdir(join(SDK, "dist"), { recursive: true, withFileTypes: true });
  const paths = found.filter((one) => one.isFile()).map(({ parentPath, name }) => join(parentPath, name));
  const read = async (path) => [join("sdk", relative(SDK, path)), await readFile(path)];
  return Promise.all([join(SDK, "package.json"), ...paths].map(read));
}

const cli = await bundleCli();
const main = await bundleMain([...EXPORTS, ...cli.lazyFiles, ...(await findPrograms())]);
const code = [...main.outputFiles, ...cli.outputFiles].map(({ path, text }) => [
  relative("dist", path),
  path.endsWith(".js") ? finishCode(text) : text,
]);
const bundled = [cli, main].flatMap(({ metafile }) => Object.keys(metafile.inputs));
const licences = await listLicences([...bundled, `${SDK}/package.json`]);
await replaceDist(new Map([...(await readSdk()), ...code, ["THIRD-PARTY-LICENSES.txt", licences]]));
