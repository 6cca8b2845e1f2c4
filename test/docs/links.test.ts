/** The links in the README and the manual. */
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import Slugger from "github-slugger";
import { marked, Parser, TextRenderer } from "marked";
import { ROOT } from "../support/cli.js";

/** Markdown by its path in the repository. */
type Pages = Record<string, string>;

function parsePage(path: string, text: string) {
  const slugger = new Slugger();
  const anchors: string[] = [];
  const hrefs: string[] = [];
  marked.walkTokens(marked.lexer(text), (token) => {
    if (token.type === "link" || token.type === "image") hrefs.push(token.href);
    if (token.type === "html")
      hrefs.push(...[...token.raw.matchAll(/\b(?:href|src)="([^"]+)"/g)].map(([, url]) => url));
    if (token.type === "heading")
      anchors.push(slugger.slug(new Parser().parseInline(token.tokens, new TextRenderer())));
  });
  const links = hrefs
    .filter((href) => !URL.canParse(href))
    .map((href) => {
      const [file, anchor] = decodeURI(href).split("#");
      return { href, anchor, target: file ? join(dirname(path), file) : path };
    });
  return { anchors, links };
}

const parsePages = (pages: Pages) =>
  new Map(Object.entries(pages).map(([path, text]) => [path, parsePage(path, text)]));

function findBrokenLinks(pages: Pages): string[] {
  const parsed = parsePages(pages);
  const resolves = ({ target, anchor }) =>
    anchor ? parsed.get(target)?.anchors.includes(anchor) : parsed.has(target) || existsSync(ROOT + target);
  return [...parsed].flatMap(([path, { links }]) =>
    links.flatMap((link) => (resolves(link) ? [] : `${path}: ${link.href}`)),
  );
}

function findUnreachablePages(pages: Pages): string[] {
  const parsed = parsePages(pages);
  const reached = new Set(["README.md"]);
  for (const path of reached) for (const { target } of parsed.get(path)?.links ?? []) reached.add(target);
  return Object.keys(pages).filter((path) => !reached.has(path));
}

const paths = ["README.md", ...readdirSync(`${ROOT}docs`, { recursive: true }).map((name) => `docs/${name}`)];
const MANUAL: Pages = Object.fromEntries(
  paths.filter((path) => path.endsWith(".md")).map((path) => [path, readFileSync(ROOT + path, "utf8")]),
);

test("every relative link and anchor resolves", () => assert.deepEqual(findBrokenLinks(MANUAL), []));

test("links lead from the README to every page", () => assert.deepEqual(findUnreachablePages(MANUAL), []));

test("a missing file, a missing anchor and a page that nobody links to are found", () => {
  const pages = {
    "README.md": "[a](d/a.md#the-join-call-1) [b](d/a.md#gone) [c](https://example.invalid/x.md) `[d](code.md)`",
    "d/a.md":
      '# The `join` call\n# The *join* call\n\n| x |\n|-|\n| ![e](gone.svg) [f](../LICENSE) |\n\n<img src="no.png">',
    "d/alone.md": "# Top\n[g](#top) [h](alone.md)",
  };
  assert.deepEqual(findBrokenLinks(pages), ["README.md: d/a.md#gone", "d/a.md: gone.svg", "d/a.md: no.png"]);
  assert.deepEqual(findUnreachablePages(pages), ["d/alone.md"]);
});
