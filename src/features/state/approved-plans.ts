/** A plan's text as it was approved. The plan's own file may be uncommitted, and may change afterwards. */
import type { StateFolder } from "../../project/state-folder.js";

function toStateFile(mark: string): string {
  return `.work/plans/${mark}.md`;
}

export function saveApprovedPlan(folder: StateFolder, mark: string, text: string): Promise<void> {
  return folder.change(async (write) => {
    await write.text(toStateFile(mark), text);
  });
}

/** Takes a todo's `plan` field, which is "FILE#MARK". A plan that release 0.1.0 approved has no text. */
export async function readApprovedPlan(
  folder: StateFolder,
  field: string,
): Promise<{ file: string; text?: string } | undefined> {
  const [, file, mark] = /^(.+)#([\w-]{12})$/s.exec(field) ?? [];
  return file && mark ? { file, text: (await folder.text(toStateFile(mark)))?.value } : undefined;
}
