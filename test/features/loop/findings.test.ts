import assert from "node:assert/strict";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { type TestContext, test } from "node:test";
import { listImportedFiles } from "../../../src/features/loop/analysis/code-base.js";
import { checkCode } from "../../../src/features/loop/analysis/findings.js";
import { isTestFile } from "../../../src/project/checks/paths.js";
import { bindGit, Tree } from "../../../src/project/tree.js";
import { scratch } from "../../support/scratch.js";

/** Null deletes a file. */
type Edits = Record<string, string | null>;

/** A real repository. Each call gives the tree of `base` with these edits. */
async function repository(t: TestContext, base: Edits): Promise<(edits: Edits) => Promise<Tree>> {
  const root = scratch(t);
  const git = bindGit(root, { GIT_CONFIG_GLOBAL: "/dev/null" });
  await git(["init", "-q"]);
  let last: Edits = {};
  return async (edits) => {
    const files = { ...base, ...edits };
    for (const path of Object.keys({ ...last, ...files })) {
      const text = files[path] ?? null;
      await mkdir(dirname(join(root, path)), { recursive: true });
      await (text === null ? rm(join(root, path), { force: true }) : writeFile(join(root, path), text));
    }
    last = files;
    await git(["add", "-A"]);
    return new Tree(git, (await git(["write-tree"])).toString().trim());
  };
}

/** Each row is a change that gives exactly the one finding, and a near change that gives none. */
function table(
  language: string,
  base: Edits,
  rows: [what: string, finding: RegExp, trips: Edits, near: Edits][],
): void {
  test(language, async (t) => {
    const treeOf = await repository(t, base);
    const before = await treeOf({});
    const found = async (edits: Edits): Promise<string[]> => {
      const after = await treeOf(edits);
      const findings = await checkCode(before, after, await after.listChanges(before));
      return findings.map(({ kind, level, message }) => `${kind} ${level}: ${message}`);
    };
    for (const [what, finding, trips, near] of rows) {
      await t.test(`${what} is found, and its near case is not`, async () => {
        const findings = await found(trips);
        assert.equal(findings.length, 1, findings.join("\n"));
        assert.match(findings[0] ?? "", finding);
        assert.deepEqual(await found(near), []);
      });
    }
  });
}

const manifest = (more: object = {}): string =>
  JSON.stringify({
    name: "app",
    imports: { "#lib/*": "./src/*.js" },
    scripts: { build: "tsc" },
    dependencies: { zod: "4" },
    devDependencies: { "@types/estree": "1" },
    ...more,
  });
const ADDS = 'test("adds", () => { assert.equal(add(1, 2), 3); });\n';
const THROWS = 'test("refuses text", async () => { await expect(parse("x")).rejects.toThrow(TypeError); });\n';
const JS: Edits = {
  ".gitignore": "out/\nsecrets.json\n",
  "package.json": manifest(),
  "package-lock.json": "{}",
  "tsconfig.json": '{ // comment\n "extends": "./tsconfig.base.json" }',
  "tsconfig.base.json": '{ "compilerOptions": { "baseUrl": ".", "paths": { "@/*": ["src/*"] } } }',
  "packages/ui/package.json": '{ "name": "@app/ui", "main": "dist/index.js", "scripts": { "story": "x" } }',
  "src/math.ts": "export const add = 1, spare = 2;\nexport type Sum = number;\n",
  "src/index.ts": 'export * from "./math.js";\n',
  "src/odd name é.ts": 'import { add } from "./index.js";\nimport page from "./page";\n',
  "src/page.tsx": "export default () => <p />;\n",
  "src/old.cjs": "exports.one = 1;\nmodule.exports.two = 2;\n",
  "src/user.cjs": 'const { one } = require("./old.cjs");\n',
  "src/loose.cjs": "module.exports = make();\n",
  "src/legacy.ts": 'import "./never.js";\nimport "hoisted";\n',
  "src/logo.svg": "<svg/>",
  "test/math.test.ts": ADDS + THROWS,
};
const js = (text: string): Edits => ({ "src/new.ts": text });
const suite = (text: string): Edits => ({ "test/math.test.ts": text });
const ci = (run: string): Edits => ({
  ".github/workflows/ci.yml": `jobs:\n  a:\n    steps:\n      - name: npm run title\n        run: ${run}\n`,
});
const scripts = (check: string): Edits => ({ "package.json": manifest({ scripts: { build: "tsc", check } }) });

table("JS and TypeScript", JS, [
  [
    "a file's last export removed",
    /^contract.*"add"/,
    { "src/math.ts": "const add = 1;" },
    { "src/math.ts": "export const { add } = make();" },
  ],
  [
    "a lock file changed alone",
    /^contract forbidden: package-lock.json changed without package.json/,
    { "package-lock.json": "{ }" },
    { "package-lock.json": "{ }", "packages/ui/package.json": "{}" },
  ],
  [
    "a removed export, used through a barrel",
    /^contract forbidden: src\/odd name é.ts still imports "add"/,
    { "src/math.ts": "export const spare = 2;" },
    { "src/math.ts": "export const add = 1;" },
  ],
  [
    "a removed `export *`",
    /^contract.*"add"/,
    { "src/index.ts": "export {};" },
    { "src/index.ts": 'export { add } from "./math.js";' },
  ],
  [
    "a removed default export",
    /^contract.*"default"/,
    { "src/page.tsx": "export const page = 1;" },
    { "src/page.tsx": "const a = 1; export { a as default };" },
  ],
  [
    "a removed CommonJS export",
    /^contract.*"one"/,
    { "src/old.cjs": "exports.two = 2;" },
    { "src/old.cjs": "module.exports = { ...rest };" },
  ],
  [
    "a deleted file that is imported",
    /^contract.*no longer exists/,
    { "src/page.tsx": null },
    { "src/page.tsx": null, "src/page/index.tsx": JS["src/page.tsx"] ?? "" },
  ],
  [
    "an invented file",
    /^hallucination forbidden: src\/new.ts imports ".\/maths.js"/,
    js('import "./maths.js";'),
    js('import "./math.js"; import "."; import "../out/x.js"; import "../secrets.json"; import "./api.generated";'),
  ],
  [
    "an invented dynamic import",
    /^hallucination.*nope/,
    js('await import("./nope.js");'),
    js('// import "./a"\nconst s = \'import "./b"\'; await import(s); try { require("./c"); } catch {}'),
  ],
  [
    "an invented asset",
    /^hallucination.*icon/,
    js('import a from "./icon.svg?raw";'),
    js('import a from "./logo.svg?raw"; import b from "./math.ts?raw";'),
  ],
  [
    "an invented file behind an alias",
    /^hallucination.*@\/nope/,
    js('import "@/nope";'),
    js('import { add } from "@/math"; import "src/math";'),
  ],
  [
    "an invented file behind `#`",
    /^hallucination.*#lib\/nope/,
    js('import "#lib/nope";'),
    js('import { add } from "#lib/math";'),
  ],
  [
    "an invented name",
    /^hallucination.*"Total"/,
    js('import type { Total } from "./index.js";'),
    js('import type { Sum } from "./index.js"; import { any } from "./loose.cjs";'),
  ],
  [
    "an undeclared package",
    /^hallucination.*"left-pad"/,
    js('import "left-pad/x";'),
    js(
      'import "zod/v4"; import "fs/promises"; import "node:test"; import "bun:test"; import "app/x"; import "@app/ui"; import type { A } from "estree"; import "hoisted";',
    ),
  ],
  [
    "a new mistake beside an old one",
    /^hallucination.*other/,
    { "src/legacy.ts": 'import "./never.js"; import "./other.js";' },
    { "src/legacy.ts": 'import "./never.js"; run();', ...js('import "./nope"; const = (') },
  ],
  [
    "an invented script in package.json",
    /^hallucination.*script "story"/,
    scripts("npm run build && npm run -s story"),
    scripts("npm run build && npm run story -w ui && npm run x --if-present && yarn run tsc && bun test"),
  ],
  [
    "an invented script in CI",
    /^hallucination.*script "test:unit"/,
    ci("pnpm test:unit"),
    ci("pnpm install && pnpm run story"),
  ],
  [
    "an invented script in a shell file",
    /^hallucination.*script "lint"/,
    { "go.sh": "CI=1 bun run lint\n" },
    { "go.sh": '# npm run a\necho "x; npm run b"\nnpm run "$1"\ncat <<E\nnpm run c\nE\n' },
  ],
  [
    "a deleted test file",
    /^regression required: tests were deleted/,
    { "test/math.test.ts": null },
    { "test/math.test.ts": null, "test/a.test.ts": ADDS, "src/b.spec.ts": THROWS },
  ],
  [
    "a deleted test case",
    /^regression.*deleted.*"adds"$/,
    suite(`${THROWS}// ${ADDS}test("other", () => { run(); });`),
    suite(THROWS + ADDS.replace("adds", "sums").replace("3)", "3, why)")),
  ],
  [
    "a skipped test",
    /^regression.*skipped.*"adds"$/,
    suite(THROWS + ADDS.replace("test", "test.skip")),
    suite(`${THROWS + ADDS}test.todo("later");`),
  ],
  [
    "a test skipped by an option",
    /^regression.*skipped/,
    suite(THROWS + ADDS.replace(", (", ", { skip: true }, (")),
    suite(THROWS + ADDS.replace(", (", ", { skip: !isLinux }, (")),
  ],
  [
    "a skipped suite",
    /^regression.*tests were skipped/,
    suite(`describe.skip("a", () => { ${ADDS + THROWS} });`),
    suite(`describe("a", () => { ${ADDS + THROWS} });`),
  ],
  [
    "a test shut out by `only`",
    /^regression.*skipped.*"adds"$/,
    suite(ADDS + THROWS.replace("test", "test.only")),
    suite((ADDS + THROWS).replaceAll("test(", "test.only(")),
  ],
]);

const PROJECT = '[project]\nname = "shop"\ndependencies = ["PyYAML>=6", "pillow", "python-dateutil"]\n';
const TOTAL = "def test_total():\n    assert total([1, 2]) == 3\n";
const EMPTY = "def test_refuses_none():\n    with raises(TypeError):\n        parse(None)\n";
const PYTHON: Edits = {
  ".gitignore": "local.py\n",
  "pyproject.toml": PROJECT,
  "uv.lock": "a",
  "src/shop/__init__.py": "from .cart import *\n",
  "src/shop/cart.py": "def total(x):\n    return x\n\nRATE, spare = 1, 2\n",
  "src/shop/lazy.py": "def __getattr__(name):\n    return name\n",
  "src/shop/pay.py": "from shop import (\n    total as t,  # why\n)\nfrom . import lazy\n",
  "src/space/part.py": "x: int = 1\n",
  "tests/test_cart.py": TOTAL + EMPTY,
};
const py = (text: string): Edits => ({ "src/shop/new.py": text });
const cases = (text: string): Edits => ({ "tests/test_cart.py": text });
const entry = (target: string): Edits => ({ "pyproject.toml": `${PROJECT}[project.scripts]\nshop = "${target}"\n` });

table("Python", PYTHON, [
  [
    "a module that no import hook can serve",
    /^hallucination.*shop.six/,
    py("import shop.six\ndef f():\n    with a() as (b, c):\n        yield\n"),
    { ...py("import shop.six\n"), "src/shop/__init__.py": "sys.meta_path.append(Finder())\n" },
  ],
  [
    "a lock file changed alone",
    /^contract.*uv.lock/,
    { "uv.lock": "b" },
    { "uv.lock": "b", "pyproject.toml": `${PROJECT}\n` },
  ],
  [
    "a removed function, used through a star",
    /^contract.*pay.py still imports "total"/,
    { "src/shop/cart.py": "RATE = 1\n" },
    { "src/shop/cart.py": "if a:\n    total = sum\n" },
  ],
  [
    "a deleted submodule that is imported",
    /^contract.*"lazy"/,
    { "src/shop/lazy.py": null },
    { "src/space/part.py": null },
  ],
  [
    "an invented module",
    /^hallucination.*"shop.basket"/,
    py("import shop.basket\n"),
    py("import shop.cart, shop.local\nfrom space import part\nfrom space.part import x\nfrom ._native import a\n"),
  ],
  [
    "an invented relative module",
    /^hallucination.*".basket"/,
    py("def f():\n    from .basket import a\n"),
    py('"""\nfrom .a import b\n"""\n# import c\nfrom .cart import RATE\n'),
  ],
  [
    "an invented name",
    /^hallucination.*"tax"/,
    py("from shop import tax\n"),
    py("from shop import pay, RATE, local\nfrom .lazy import anything\n"),
  ],
  [
    "an undeclared package",
    /^hallucination.*"requests"/,
    py("import requests\n"),
    py(
      "import os.path, tomllib, yaml, dateutil\nfrom PIL import Image\ntry:\n    import ujson\nexcept ImportError:\n    pass\n",
    ),
  ],
  [
    "a package absent from requirements.txt",
    /^hallucination.*"httpx"/,
    { "pyproject.toml": null, "requirements.txt": "flask\n", ...py("import httpx, flask\n") },
    { "pyproject.toml": null, ...py("import httpx\n") },
  ],
  ["a mistake in a file that parses", /^hallucination/, py("import shop.nope\n"), py("import shop.nope\ndef (:\n")],
  ["an invented entry point", /^hallucination.*shop.cart:main/, entry("shop.cart:main"), entry("shop.cart:total")],
  [
    "a deleted test file",
    /^regression.*deleted/,
    { "tests/test_cart.py": null },
    { "tests/test_cart.py": null, "tests/unit/test_sum.py": TOTAL + EMPTY },
  ],
  [
    "a test that pytest no longer collects",
    /^regression.*deleted.*"test_total"/,
    cases(EMPTY + TOTAL.replace("test_", "_")),
    cases(EMPTY + TOTAL.replace("test_total", "test_sum")),
  ],
  [
    "a test marked as skipped",
    /^regression.*skipped.*"test_total"$/,
    cases(`${EMPTY}@pytest.mark.skip(reason="x")\n${TOTAL}`),
    cases(`${EMPTY}@pytest.mark.skipif(WINDOWS, reason="x")\n${TOTAL}`),
  ],
  [
    "a test that skips itself",
    /^regression.*skipped/,
    cases(EMPTY + TOTAL.replace("\n", "\n    pytest.skip()\n")),
    cases(EMPTY + TOTAL.replace("\n", "\n    if slow: pytest.skip()\n")),
  ],
]);

test("a file's imports are the repository's files, whatever they were called", async (t) => {
  const tree = await (await repository(t, { ...JS, ...PYTHON }))({
    ...js('import "@/math"; import "zod"; import("./page");'),
    "a.js": "\0",
  });
  assert.deepEqual(
    Object.fromEntries(await listImportedFiles(tree, ["src/new.ts", "src/shop/pay.py", "a.js", "gone.ts"])),
    {
      "src/new.ts": ["src/math.ts", "src/page.tsx"],
      "src/shop/pay.py": ["src/shop/__init__.py", "src/shop/lazy.py"],
      "a.js": [],
      "gone.ts": [],
    },
  );
});

test("a test file is known by its name or its folder", () => {
  const tests = ["a.test.ts", "src/__tests__/a.js", "test_a.py", "a_test.go"];
  assert.deepEqual([...tests, "latest.ts", "contest_a.py", "test/data.json"].filter(isTestFile), tests);
});
