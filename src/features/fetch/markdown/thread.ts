/** Runs in a worker thread. It posts the page's plain text first, as a fallback, because Markdown may take long. */
import { parentPort, workerData } from "node:worker_threads";
import Turndown from "turndown";

export interface Conversion {
  text: string;
  /** False for the bare text of a page that was too large or too deeply nested to convert. */
  isMarkdown: boolean;
}

/** What the rules need of a DOM element. */
interface Element {
  nodeName: string;
  textContent: string | null;
  parentNode: Element | null;
  children: ArrayLike<Element>;
  getAttribute(name: string): string | null;
  querySelector(selector: string): Element | null | undefined;
}

const UNSEEN = ["script", "style", "template", "title", "svg"];
const { html, url, scripted } = workerData as { html: string; url: string; scripted: boolean };
const base = resolveUrl(/<base\s[^<>]*?href=["']([^"'<>]+)/i.exec(html)?.[1] ?? url, url) ?? url;

function resolveUrl(address: string | null, from: string): string | undefined {
  const target = address !== null && URL.canParse(address, from) ? new URL(address, from) : undefined;
  return target && !/^(data|javascript|blob):/.test(target.protocol) ? target.href : undefined;
}

function formatLink(text: string, address: string | null, mark = ""): string {
  const target = resolveUrl(address, base)?.replace(/[()]/g, "\\$&");
  return target && text ? `${mark}[${text}](${target})` : text;
}

function collapseSpace(text: string): string {
  return text.replace(/\s+/g, " ").trim();
}

function extractText(): string {
  return html
    .replace(/<(script|style)\b.*?(<\/\1\s*>|$)/gis, "")
    .replace(/<\/?(p|div|li|tr|br|h[1-6])\b[^<>]*>/gi, "\n")
    .replace(/<[^<>]*>/g, " ")
    .replace(/\s+/g, (space) => (space.includes("\n") ? "\n" : " "))
    .trim();
}

function findTable(node: Element | null): Element | null {
  return node === null || node.nodeName === "TABLE" ? node : findTable(node.parentNode);
}

function formatRow(content: string, row: Element): string {
  const isFirst = findTable(row)?.querySelector("tr") === row;
  return `\n|${content}${isFirst ? `\n|${" --- |".repeat(row.children.length)}` : ""}\n`;
}

function formatCode(pre: Element): string {
  const code = (pre.textContent ?? "").replace(/\n$/, "");
  const fence = "`".repeat((code.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), 3));
  const language = /language-(\w+)/.exec(pre.querySelector("code")?.getAttribute("class") ?? "")?.[1] ?? "";
  return `\n\n${fence}${language}\n${code}\n${fence}\n\n`;
}

/** An empty cell keeps its column. */
function blankReplacement(_: string, node: Element & { isBlock?: boolean }): string {
  if (node.nodeName === "TD" || node.nodeName === "TH") return "  |";
  return node.isBlock ? "\n\n" : "";
}

function convert(): string {
  const turndown = new Turndown({ headingStyle: "atx", bulletListMarker: "-", blankReplacement });
  const rule = (tags: string[], replacement: (content: string, node: Element) => string): void => {
    const filter = (node: Element): boolean => tags.includes(node.nodeName.toLowerCase());
    turndown.addRule(tags.join(), { filter, replacement });
  };
  rule(scripted ? [...UNSEEN, "noscript"] : UNSEEN, () => "");
  rule(["a"], (content, node) => formatLink(collapseSpace(content), node.getAttribute("href")));
  rule(["img"], (_, node) => formatLink(collapseSpace(node.getAttribute("alt") ?? ""), node.getAttribute("src"), "!"));
  rule(["pre"], (_, node) => formatCode(node));
  rule(["th", "td"], (content) => ` ${collapseSpace(content).replaceAll("|", "\\|")} |`);
  rule(["tr"], formatRow);
  rule(["thead", "tbody", "tfoot"], (content) => content);
  return turndown.turndown(html);
}

parentPort?.postMessage({ text: extractText(), isMarkdown: false } satisfies Conversion);
parentPort?.postMessage({ text: convert(), isMarkdown: true } satisfies Conversion);
