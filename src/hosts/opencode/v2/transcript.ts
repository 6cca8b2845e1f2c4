import type { Transcript, TranscriptMessage } from "../../../delivery/consumer.js";
import type { Session } from "../../../sessions/session.js";
import { nonce } from "../../../util/ids.js";
import { MAIL_ID_PREFIX, OWN_ID_PREFIX, parseMailKey } from "../message-ids.js";
import { UndoGuard } from "../undo.js";
import { type Context, describeSession, type RequestMessage } from "./api.js";

const REMINDER = "[peermesh notice, not from the user] Mail from another agent is above, and has not been read.";

/** The host's own summary, or one that the provider made. */
function isSummary({ role, content }: RequestMessage): boolean {
  return content.some(
    ({ type, text }) => type === "compaction" || (role === "user" && text?.startsWith("<conversation-checkpoint>")),
  );
}

/** Tells the session what a request holds, and adds the mail that a compaction removed before the model saw it. */
export function completeRequest(session: Session | undefined, messages: RequestMessage[]): void {
  const transcriptKeys = messages.flatMap(({ id }) => parseMailKey(id ?? "") ?? []);
  const summary = messages.findIndex(isSummary);
  const missing = session?.requested({ transcriptKeys, isCompacted: summary >= 0, messages }) ?? [];
  const added = missing.map(({ key, forModel: text }) => ({
    id: MAIL_ID_PREFIX + key,
    role: "user",
    content: [{ type: "text", text }],
  }));
  messages.splice(summary + 1, 0, ...added);
}

/** Writes mail into one session of OpenCode 2. The host stores an id once, however often it is given. */
export function createTranscript(ctx: Context, sessionID: string): Transcript {
  const insert = (id: string, text: string, resume: boolean, screen?: { description: string }): Promise<unknown> =>
    ctx.session.synthetic({ sessionID, id, text, ...screen, delivery: "steer", resume });
  const insertMail = ({ key, forModel, forScreen }: TranscriptMessage, resume: boolean): Promise<unknown> =>
    insert(MAIL_ID_PREFIX + key, forModel, resume, { description: forScreen });
  const undo = new UndoGuard(
    () => describeSession(ctx, sessionID),
    ({ inUndo }) => inUndo === true,
  );
  return {
    store: (mail, bind) => undo.store(bind, () => insertMail(mail, false).then(() => true)),
    forget: () => undo.doubt(),
    /** Mail that is already in the transcript starts no turn, so a second try adds a reminder instead. */
    async wake(mail, again) {
      if (!(await undo.findWakeable())) return;
      await (again ? insert(`${OWN_ID_PREFIX}w${nonce()}`, REMINDER, true) : insertMail(mail, true));
    },
  };
}
