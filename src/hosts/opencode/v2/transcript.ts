import type { TranscriptMessage } from "../../../delivery/envelope.js";
import type { Transcript } from "../../../sessions/host.js";
import type { Session } from "../../../sessions/session.js";
import { nonce } from "../../../util/ids.js";
import { OURS, POST, parsePostKey } from "../message-ids.js";
import { type Context, describe } from "./api.js";

const REMINDER = "[peermesh notice, not from the user] Mail from another agent is above, and has not been read.";

export interface RequestMessage {
  id?: string;
  role: string;
  content: { type: string; text?: string }[];
}

/** The host's own summary, or one that the provider made. */
function isSummary({ role, content }: RequestMessage): boolean {
  return content.some(
    ({ type, text }) => type === "compaction" || (role === "user" && text?.startsWith("<conversation-checkpoint>")),
  );
}

/** Tells the session what a request holds, and adds the mail that a compaction removed before the model saw it. */
export function completeRequest(session: Session | undefined, messages: RequestMessage[]): void {
  const postKeys = messages.flatMap(({ id }) => parsePostKey(id ?? "") ?? []);
  const summary = messages.findIndex(isSummary);
  const posts = session?.requested({ postKeys, isCompacted: summary >= 0, messages }) ?? [];
  const added = posts.map(({ key, forModel: text }) => ({
    id: POST + key,
    role: "user",
    content: [{ type: "text", text }],
  }));
  messages.splice(summary + 1, 0, ...added);
}

/** The way into one session of OpenCode 2. The host stores an id once, however often it is given. */
export function createTranscript(ctx: Context, sessionID: string): Transcript {
  const admit = ({ key, forModel, forScreen }: TranscriptMessage, resume: boolean): Promise<unknown> =>
    ctx.session.synthetic({
      sessionID,
      id: POST + key,
      text: forModel,
      description: forScreen,
      delivery: "steer",
      resume,
    });
  return {
    async store(post, bind) {
      let session = await describe(ctx, sessionID);
      if (session && !session.inUndo) {
        await bind();
        session = await describe(ctx, sessionID);
      }
      if (!session) return "gone";
      if (session.inUndo) return "in undo";
      await admit(post, false);
      return "stored";
    },
    /** A post that has left the host's inbox for its transcript wakes nothing, so a second try brings a new message. */
    async wake(post, again) {
      const session = await describe(ctx, sessionID);
      if (!session || session.inUndo) return;
      if (!again) await admit(post, true);
      else
        await ctx.session.synthetic({
          sessionID,
          id: `${OURS}w${nonce()}`,
          text: REMINDER,
          delivery: "steer",
          resume: true,
        });
    },
  };
}
