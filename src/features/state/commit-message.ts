import { join } from "node:path";
import type { Actor } from "../../project/actor.js";
import { checkFileName } from "../../project/state-folder.js";
import { createShapeError, type Fields, isFields } from "../../util/json.js";

export function getCommitMessageFile(sessionId: string): string {
  return join("commit-messages", `${checkFileName(sessionId, "a session's id")}.json`);
}

export async function getCommitMessage({ folder, sessionId }: Actor): Promise<Fields> {
  const file = getCommitMessageFile(sessionId);
  const saved = (await folder.json(file))?.value ?? {};
  if (!isFields(saved)) throw createShapeError(folder.resolvePath(file), `{"message": "…"}`);
  return { message: null, savedAt: null, ...saved, sessionId: saved.message === undefined ? null : sessionId };
}

export function saveCommitMessage(actor: Actor, message: string): Promise<string> {
  return actor.folder.change(async (write) => {
    const savedAt = new Date().toISOString();
    const saved = { ...(await getCommitMessage(actor)), message, savedAt, sessionId: actor.sessionId };
    await write.json(getCommitMessageFile(actor.sessionId), saved);
    return savedAt;
  });
}
