/** Which releases of OpenCode are supported, and which one is on PATH. */
import { promisify } from "node:util";
import { errorCode, errorText } from "../util/errors.js";
import { toOneLine } from "../util/text.js";

export const MAJORS = [1, 2] as const;
export type Major = (typeof MAJORS)[number];

/**
 * The oldest supported release of each major version. Before 1.18.15 a turn ends only when the answer's id sorts after
 * the prompt's. Our message ids sort last, so one message would make the host call the model without end.
 */
const OLDEST = ["1.18.15", "2.2.0"];
const VERSION_TIMEOUT_MS = 20_000;

export const SUPPORTED = OLDEST.map((oldest) => `${oldest} or a later ${parseMajor(oldest)}.x`).join(", or ");

function parseMajor(version: string): number {
  return Number.parseInt(version, 10);
}

/** Says why this release is too old, if it is. A development build or an unknown major version is not judged. */
function explainTooOld(version: string): string | undefined {
  const oldest = OLDEST.find((one) => parseMajor(one) === parseMajor(version));
  if (!oldest || version.localeCompare(oldest, "en", { numeric: true }) >= 0) return undefined;
  return `OpenCode ${version} is not supported: peermesh needs ${oldest} or later`;
}

/** What the plugin tells the user of a release that is too old. */
export function formatOffNotice(version: string): string | undefined {
  const reason = explainTooOld(version);
  return reason && `${reason}, so it stays off. Run: opencode upgrade`;
}

/** Runs only `opencode --version`, because most other commands of version 2 start its background service. */
export async function findOpenCode(): Promise<{ level: "ok" | "warning" | "broken"; text: string; major?: Major }> {
  const { execFile } = await import("node:child_process");
  let output: string;
  try {
    const limits = { timeout: VERSION_TIMEOUT_MS, killSignal: "SIGKILL" } as const;
    output = (await promisify(execFile)("opencode", ["--version"], limits)).stdout;
  } catch (error) {
    // Only a warning, because the desktop app and editors bring their own copy.
    if (errorCode(error) === "ENOENT")
      return { level: "warning", text: "opencode is not on PATH, so its version is unknown" };
    const text = `opencode --version failed or took over ${VERSION_TIMEOUT_MS} ms: ${toOneLine(errorText(error))}`;
    return { level: "broken", text };
  }
  const [version] = /\d+\.\d+\.\d+\S*/.exec(output) ?? [];
  if (!version || version.startsWith("0.0.0"))
    return { level: "warning", text: `opencode --version names no release: ${JSON.stringify(toOneLine(output))}` };
  const major = MAJORS.find((known) => known === parseMajor(version));
  const fault = major ? explainTooOld(version) : `OpenCode ${version} is not supported`;
  return { level: fault ? "broken" : "ok", text: fault ?? `OpenCode ${version}`, major };
}
