/** The checks of the programs that peermesh needs: OpenCode and git. */
import { findOpenCode, type Major, SUPPORTED } from "../../../api/opencode-version.js";
import { findGitFault, OLDEST_GIT } from "../../../project/worktrees/repository.js";
import { type Finding, ok, warning } from "./finding.js";

/** Only a warning, because messages need no git. */
export async function checkGit(): Promise<Finding[]> {
  const fault = await findGitFault();
  return [fault ? warning(fault, `Put git ${OLDEST_GIT} or later on PATH.`) : ok(`git is ${OLDEST_GIT} or later`)];
}

export async function checkHost(): Promise<{ finding: Finding; major?: Major }> {
  const { level, text, major } = await findOpenCode();
  return { finding: level === "ok" ? ok(text) : { level, text, mend: `Put OpenCode ${SUPPORTED} on PATH.` }, major };
}
