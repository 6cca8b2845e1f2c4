import { errorCode, errorText } from "../../util/errors.js";

export const MAX_PAGE_BYTES = 5 * 1024 * 1024;
const MAX_REDIRECTS = 10;
const REQUEST_SECONDS = 30;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const HEADERS = { accept: "text/html,application/xhtml+xml,text/*;q=0.9,*/*;q=0.8", "user-agent": "opencode-peermesh" };

export interface Download {
  /** Where the redirects ended. */
  url: URL;
  status: number;
  contentType: string;
  body: Buffer;
  /** Why `body` is only the start, if it is. */
  cut?: string;
}

/** `base` is the address that redirected to `given`. */
export function parseWebAddress(given: string, base?: URL): URL {
  const shown = `${base ? `${base} redirects to ` : ""}${JSON.stringify(given.slice(0, 200))}${base ? ", which" : ""}`;
  const url = URL.canParse(given, base?.href) ? new URL(given, base) : undefined;
  if (url?.protocol !== "http:" && url?.protocol !== "https:")
    throw new Error(`${shown} is not an http or https URL. Give one such as https://example.com/page.`);
  if (url.username || url.password)
    throw new Error("a URL with a user name or password is not fetched. Give one without.");
  return url;
}

function readCause(error: unknown): string {
  const cause = error instanceof Error && error.cause ? error.cause : error;
  return errorText(cause) || (errorCode(cause) ?? "the connection failed");
}

async function readBody(response: Response, deadline: AbortSignal): Promise<Pick<Download, "body" | "cut">> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  let cut: string | undefined;
  try {
    for await (const chunk of response.body ?? []) {
      chunks.push(chunk);
      size += chunk.length;
      if (size <= MAX_PAGE_BYTES) continue;
      cut = `it is larger than the limit of ${MAX_PAGE_BYTES} bytes`;
      break;
    }
  } catch (error) {
    if (size === 0) throw error;
    cut = deadline.aborted ? `it did not end within ${REQUEST_SECONDS} s` : `the transfer broke (${readCause(error)})`;
  }
  return { body: Buffer.concat(chunks, Math.min(size, MAX_PAGE_BYTES)), cut };
}

/** Returns the response, or the address that it redirects to. */
async function request(url: URL, signal: AbortSignal): Promise<Download | string> {
  const deadline = AbortSignal.timeout(REQUEST_SECONDS * 1000);
  try {
    const either = AbortSignal.any([signal, deadline]);
    const response = await fetch(url, { redirect: "manual", headers: HEADERS, signal: either });
    const { status, headers } = response;
    const location = headers.get("location");
    if (location === null || !REDIRECTS.has(status))
      return { url, status, contentType: headers.get("content-type") ?? "", ...(await readBody(response, deadline)) };
    await response.body?.cancel();
    // Header values are decoded as Latin-1, but servers write addresses in UTF-8.
    return location.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`);
  } catch (error) {
    const cause = deadline.aborted ? `no answer within ${REQUEST_SECONDS} s` : readCause(error);
    throw new Error(`${url} cannot be fetched: ${cause.replace(/\.$/, "")}. Check the address, or try again later.`);
  }
}

/** Asks `allow` before it contacts each new origin. */
export async function download(
  start: URL,
  allow: (url: string) => Promise<void>,
  signal: AbortSignal,
): Promise<Download> {
  const allowed = new Set<string>();
  let url = start;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    if (!allowed.has(url.origin)) await allow(url.href);
    allowed.add(url.origin);
    const answer = await request(url, signal);
    if (typeof answer !== "string") return answer;
    url = parseWebAddress(answer, url);
  }
  throw new Error(`${start} redirects more than ${MAX_REDIRECTS} times. It may need cookies, and none are kept.`);
}
