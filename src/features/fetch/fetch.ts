import type { ToolContext } from "../../api/tool-context.js";
import { errorText } from "../../util/errors.js";
import { render } from "./browser.js";
import { toMarkdown } from "./markdown/convert.js";
import { type Download, download, parseWebAddress } from "./request.js";
import { decodeBody, type PageText, parseMediaType } from "./text.js";

/** Hosts cut a result at about 50 KiB or 2,000 lines. */
const MAX_TEXT_BYTES = 44_000;
const MAX_LINES = 1900;
const ERROR_EXCERPT = 1000;

function listOtherScriptHosts(html: string, url: URL): string[] {
  const sources = Array.from(html.matchAll(/<script\s[^<>]{0,500}?\bsrc="([^"<>]{1,2000})"/g), ([, src = ""]) => src);
  const hosts = sources.map((source) => (URL.canParse(source, url.href) ? new URL(source, url).host : ""));
  return [...new Set(hosts)].filter((host) => host && host !== url.host).slice(0, 5);
}

async function readHtml(source: string, { url, cut }: Download, signal: AbortSignal): Promise<PageText> {
  const notes: string[] = [];
  let rendered: string | undefined;
  try {
    if (cut) throw new Error("the page is incomplete");
    const { html, settled } = await render(url, signal);
    rendered = html;
    notes.push("Rendered by Chromium.");
    if (!settled) notes.push("The page did not come to rest in time, so what it builds after loading is missing.");
    const hosts = listOtherScriptHosts(rendered, url);
    if (hosts.length > 0) notes.push(`Scripts from other hosts were not loaded: ${hosts.join(", ")}.`);
  } catch (error) {
    notes.push(`Fetched plainly, so JavaScript did not run: ${errorText(error).replace(/\.$/, "")}.`);
  }
  const html = rendered ?? source;
  const title = /<title\b[^<>]{0,200}>([^<]{1,300})</i.exec(html)?.[1]?.replace(/\s+/g, " ").trim();
  if (title) notes.unshift(`Title: ${title.replaceAll("&amp;", "&")}`);
  const { text, isMarkdown } = await toMarkdown(html, url, rendered !== undefined, signal);
  if (!isMarkdown) notes.push("The page is too large or too deeply nested for Markdown, so this is its bare text.");
  return { text, notes };
}

async function read(page: Download, signal: AbortSignal): Promise<PageText> {
  const { url, status, body, cut } = page;
  const content = decodeBody(page);
  if (status >= 300) {
    const message = content?.isHtml ? await toMarkdown(content.text, url, false, signal) : content;
    const excerpt = message?.text.trim().slice(0, ERROR_EXCERPT).toWellFormed();
    throw new Error(`${url} answered with HTTP ${status}.${excerpt ? ` Its text begins: ${excerpt}` : ""}`);
  }
  if (!content) {
    const what = `${parseMediaType(page) || "no stated type"}, ${cut ? "at least " : ""}${body.length} bytes`;
    throw new Error(`${url} is binary (${what}) and has no text to show. Download it with a shell command.`);
  }
  const { text, notes } = content.isHtml
    ? await readHtml(content.text, page, signal)
    : { text: content.text, notes: ["Fetched plainly: it is not HTML, and is shown as it came."] };
  if (text.includes("\ufffd") || !content.isHtml) notes.push(...content.notes);
  if (cut) notes.push(`Only the first ${body.length} bytes were read: ${cut}.`);
  return { text, notes };
}

/** Returns as much text from `offset` as a host shows without cutting it. No character is split. */
function slicePart(text: string, offset: number): string {
  const { read } = new TextEncoder().encodeInto(text.slice(offset), new Uint8Array(MAX_TEXT_BYTES));
  const part = text.slice(offset, offset + read);
  return part.split("\n", MAX_LINES).join("\n").toWellFormed();
}

/** Returns header lines that say what was fetched and how, then a blank line, then the text from character `offset`. */
export async function fetchPage(address: string, offset: number, { allow, signal }: ToolContext): Promise<string> {
  const start = parseWebAddress(address.trim());
  try {
    const page = await download(start, (url) => allow({ to: "fetch", url }), signal);
    const { text, notes } = await read(page, signal);
    signal.throwIfAborted();
    if (offset > 0 && offset >= text.length)
      throw new Error(`"offset" is ${offset} and the text has ${text.length} characters. Give a smaller one.`);
    const part = slicePart(text, offset);
    const end = offset + part.length;
    if (!text.trim()) notes.push("The page has no text.");
    if (part.length < text.length) {
      const more = end < text.length ? ` For more, call again with offset ${end}.` : "";
      notes.push(`Characters ${offset} to ${end} of ${text.length}.${more}`);
    }
    const from = page.url.href === start.href ? "" : `, redirected from ${start.href.slice(0, 500)}`;
    const head = `${page.url.href.slice(0, 2000)} (HTTP ${page.status}, ${parseMediaType(page) || "no stated type"}${from})`;
    return [head, ...notes, "", part].join("\n");
  } catch (error) {
    throw signal.aborted ? new Error("the call was aborted.") : error;
  }
}
