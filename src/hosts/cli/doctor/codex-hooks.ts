/** Whether Codex will run our hooks. Codex itself is asked, because a later release may hash them in another way. */
import { toOneLine } from "../../../util/text.js";
import { listCodexHooks } from "../../agents/drivers/codex-listing.js";
import type { AgentSettings } from "../install/agent-settings.js";
import { formatHookKey, hashHook, readHookState, spellHooksFile } from "../install/codex-trust.js";
import { type ListedHook, readHooks } from "../install/hook-entries.js";
import { broken, type Finding, ok, warning } from "./finding.js";

export async function checkCodexTrust(settings: AgentSettings, program: string | undefined): Promise<Finding[]> {
  const { hooksFile, serverFile } = settings.layout;
  const ours = readHooks(settings).filter(({ isOurs }) => isOurs);
  if (ours.length === 0) return [];
  const source = await spellHooksFile(hooksFile);
  const readState = (hook: ListedHook) => readHookState(settings, formatHookKey(source, hook));
  const hasOurHash = (hook: ListedHook): boolean => readState(hook)?.trusted_hash === hashHook(hook);
  const answer = program ? await listCodexHooks(program, process.cwd()) : undefined;
  const readStatus = (hook: ListedHook): string | undefined => {
    if (!answer) return hasOurHash(hook) ? "trusted" : "untrusted";
    return answer.hooks.find(({ key }) => key === formatHookKey(source, hook))?.trustStatus;
  };
  const name = (hooks: ListedHook[]): string => hooks.map(({ event }) => event).join(", ");
  const disabled = ours.filter((hook) => readState(hook)?.enabled === false);
  const unloaded = ours.filter((hook) => readStatus(hook) === undefined);
  const untrusted = ours.filter((hook) => !["trusted", "managed", undefined].includes(readStatus(hook)));
  const faults: Finding[] = [];
  if (disabled.length > 0)
    faults.push(
      broken(`${serverFile} turns off our hooks for ${name(disabled)}`, "Turn them on with /hooks in Codex."),
    );
  if (unloaded.length > 0) {
    const cause = answer?.warnings.length ? `: ${toOneLine(answer.warnings.join("; "), 400)}` : "";
    const fix = `Open /hooks in Codex to see why. ${hooksFile} must be plain JSON, with no comments.`;
    faults.push(broken(`Codex does not load our hooks for ${name(unloaded)}${cause}`, fix));
  }
  if (untrusted.length > 0) {
    const fix = untrusted.every(hasOurHash)
      ? "This version of Codex ignores that peermesh install marked them as trusted. Trust them with /hooks in Codex."
      : "Run: peermesh install codex";
    faults.push(broken(`Codex does not trust our hooks for ${name(untrusted)}, and skips them`, fix));
  }
  if (faults.length > 0) return faults;
  if (answer || !program) return [ok("our hooks are trusted")];
  return [warning("codex app-server did not list its hooks, so their trust is not confirmed", "See /hooks in Codex.")];
}
