const NAMED = 20;

/** The call that tells a worker's session that somebody has landed its work. */
export const LANDED_CALL = "landed";

export type Outcome =
  /** `check` is null if the project has none. */
  | { status: "landed"; commit: string; files: string[]; check: string | null }
  | { status: "already" }
  | { status: "conflict"; files: string[] }
  | { status: "failed"; check: string; cause: string; output: string }
  | { status: "blocked"; cause: string; files?: string[] };

export type LandResult = Outcome & {
  success: boolean;
  worker?: string;
  branch?: string;
  target?: string;
  /** What the worker had left uncommitted. It is now committed on its branch. */
  committed?: string[];
  /** What went wrong after the work had landed, or in telling the worker. */
  warnings?: string[];
};

export function formatPaths(paths: readonly string[]): string {
  const named = paths.slice(0, NAMED).map((path) => (/^[\w./@+-]+$/.test(path) ? path : JSON.stringify(path)));
  return named.join(", ") + (paths.length > NAMED ? ` and ${paths.length - NAMED} more` : "");
}

function formatOutcome(result: LandResult): string {
  const { branch, target } = result;
  switch (result.status) {
    case "landed": {
      const check =
        result.check === null
          ? "Nothing was checked. The option landCheck or --check names a check."
          : `The check passed: ${result.check}.`;
      return `${branch} is in ${target} as ${result.commit.slice(0, 7)}, changing ${formatPaths(result.files)}. ${check}`;
    }
    case "already":
      return `${target} has all the work of ${branch} already.`;
    case "conflict":
      return `${branch} conflicts with ${target} in ${formatPaths(result.files)}.`;
    case "failed":
      return `on the merge of ${branch} into ${target}, the check ${result.check} ${result.cause}. Its output ends:\n${result.output}`;
    case "blocked":
      return result.cause;
  }
}

/** For a person, or for the report to a worker's parent. */
export function formatResult(result: LandResult): string {
  return [
    `${result.status}: ${formatOutcome(result)}`,
    ...(result.committed ? [`First committed on ${result.branch}: ${formatPaths(result.committed)}.`] : []),
    ...(result.warnings ?? []).map((warning) => `warning: ${warning}`),
  ].join("\n");
}

/** Begins the reflog's entry for moving a worker's branch up to its target. */
export const CATCH_UP = "peermesh: catch up with";
