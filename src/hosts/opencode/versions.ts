/**
 * The oldest supported release of each major version. Before 1.18.15 a turn ends only when the answer's id sorts after
 * the prompt's. Our message ids sort last, so one message would make the host call the model without end.
 */
const OLDEST = ["1.18.15", "2.2.0"];

export const SUPPORTED = OLDEST.map((oldest) => `${oldest} or a later ${parseMajor(oldest)}.x`).join(", or ");

function parseMajor(version: string): number {
  return Number.parseInt(version, 10);
}

/** Says why this release is too old, if it is. A development build or an unknown major version is not judged. */
export function whyTooOld(version: string): string | undefined {
  const oldest = OLDEST.find((one) => parseMajor(one) === parseMajor(version));
  if (!oldest || version.localeCompare(oldest, "en", { numeric: true }) >= 0) return undefined;
  return `OpenCode ${version} is not supported: peermesh needs ${oldest} or later`;
}

/** What the plugin tells the user of a release that is too old. */
export function offNotice(version: string): string | undefined {
  const reason = whyTooOld(version);
  return reason && `${reason}, so it stays off. Run: opencode upgrade`;
}
