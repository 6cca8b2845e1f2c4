import { mkdtemp, rm } from "node:fs/promises";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { ignore } from "../../util/errors.js";
import { findProgram } from "../../util/process/find-program.js";
import { runProcess } from "../../util/process/run.js";
import { MAX_PAGE_BYTES } from "./request.js";

const NAMES = [
  "chromium",
  "chromium-browser",
  "google-chrome",
  "google-chrome-stable",
  "microsoft-edge",
  "microsoft-edge-stable",
];
/** On macOS a browser is an application bundle, which is not on PATH. */
const MAC_APPS = [
  "Chromium",
  "Google Chrome",
  "Microsoft Edge",
  "Brave Browser",
  "Google Chrome Beta",
  "Google Chrome Canary",
];
const RENDER_SECONDS = 20;
/** Fast-forwards the page's timers by 5 s. They pause while it waits for the network, which may be forever. */
const SETTLE = "--virtual-time-budget=5000";
const FLAGS = [
  "--headless",
  "--dump-dom",
  // Dump the page as it is if it never stops loading.
  "--timeout=15000",
  "--blink-settings=imagesEnabled=false",
  "--disable-gpu",
  "--mute-audio",
  "--no-first-run",
  "--password-store=basic",
  "--use-mock-keychain",
  "--disable-background-networking",
  "--disable-breakpad",
  "--disable-client-side-phishing-detection",
  "--disable-component-update",
  "--disable-default-apps",
  "--disable-domain-reliability",
  "--disable-extensions",
  "--disable-sync",
  "--disable-features=MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,Translate,AutofillServerCommunication",
  "--no-pings",
  // A proxy, or WebRTC over UDP, would bypass the resolver rules.
  "--no-proxy-server",
  "--webrtc-ip-handling-policy=disable_non_proxied_udp",
];

async function findChromium(): Promise<string> {
  const appFolders = process.platform === "darwin" ? [join(homedir(), "Applications"), "/Applications"] : [];
  const apps = MAC_APPS.flatMap((app) => appFolders.map((dir) => join(dir, `${app}.app`, "Contents", "MacOS", app)));
  const program = await findProgram(NAMES, apps);
  if (program) return program;
  throw new Error(["no Chromium is on PATH", ...appFolders].join(" or in "));
}

/** The flags do not stop all of Chromium's own requests. With this rule only the page's host and port resolve. */
function buildResolverRule({ hostname, port, protocol }: URL): string {
  if (!/^[\w.:[\]-]+$/.test(hostname)) throw new Error("Chromium cannot be confined to a host with such a name");
  const place = `${hostname}:${port || (protocol === "https:" ? 443 : 80)}`;
  return `--host-resolver-rules=MAP ${place} ${place}, MAP * ~NOTFOUND`;
}

/** Returns undefined if Chromium ran out of time. */
async function dump(url: URL, flags: readonly string[], signal: AbortSignal): Promise<string | undefined> {
  const program = await findChromium();
  const profile = await mkdtemp(join(tmpdir(), "pm-web-"));
  try {
    // Chromium refuses to start as root with its sandbox on.
    const sandbox = process.getuid?.() === 0 ? ["--no-sandbox"] : [];
    const argv = [
      program,
      ...FLAGS,
      ...flags,
      ...sandbox,
      buildResolverRule(url),
      `--user-data-dir=${profile}`,
      url.href,
    ];
    const { exitCode, stdout, stderr, stopped } = await runProcess(argv, {
      cwd: profile,
      env: { PATH: process.env.PATH ?? "", HOME: profile, TMPDIR: profile, LANG: "C.UTF-8" },
      timeoutMs: RENDER_SECONDS * 1000,
      maxOutputBytes: 2 * MAX_PAGE_BYTES,
      signal,
    });
    if (stopped) return undefined;
    if (exitCode !== 0) {
      const lines = stderr.trim().split("\n");
      const message = (lines.find((line) => /FATAL|sandbox/.test(line)) ?? lines.at(-1) ?? "").slice(0, 200);
      throw new Error(`Chromium failed with exit code ${exitCode}${message && ` (${message})`}`);
    }
    if (Buffer.byteLength(stdout) > MAX_PAGE_BYTES)
      throw new Error(`the page that Chromium built is larger than ${MAX_PAGE_BYTES} bytes`);
    if (!stdout.trim() || /<body[^>]{0,200} class="(neterror|ssl)\b/.test(stdout))
      throw new Error("Chromium could not load the page, or the page sent it to another host");
    return stdout;
  } finally {
    await rm(profile, { recursive: true, force: true, maxRetries: 3 }).catch(ignore("it is only a temporary folder"));
  }
}

/** The page's HTML after its scripts have run. Rejects with the reason why there is none. */
export async function render(url: URL, signal: AbortSignal): Promise<{ html: string; settled: boolean }> {
  const settled = await dump(url, [SETTLE], signal);
  const html = settled ?? (await dump(url, [], signal));
  if (html === undefined) throw new Error(`Chromium did not finish in two tries of ${RENDER_SECONDS} s`);
  return { html, settled: settled !== undefined };
}
