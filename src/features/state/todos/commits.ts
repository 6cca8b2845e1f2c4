import type { StateFolder } from "../../../project/state-folder.js";
import type { Repository } from "../../../project/worktrees/repository.js";

export async function markLanded(
  _folder: StateFolder,
  _repository: Repository,
  _landed: { branch: string; target: string; sessionId?: string },
): Promise<void> {}
