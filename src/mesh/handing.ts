import type { Incoming } from "../mailbox/state.js";
import { toTranscriptMessage } from "./envelope.js";
import type { Transcript } from "./host.js";

/** Puts a message into a session's transcript once: one that may have reached a reader is looked for first. */
export async function storeOnce(
  transcript: Transcript,
  session: string,
  message: Incoming,
  bind: () => Promise<void>,
): ReturnType<Transcript["store"]> {
  const post = toTranscriptMessage(session, message);
  if (message.reader !== undefined && (await transcript.has?.(post.key))) {
    await bind();
    return "stored";
  }
  return transcript.store(post, bind);
}
