import { ignore } from "../../../util/errors.js";

/** The host's desktop notifications and sounds. It is the same in OpenCode 1 and 2. */
export interface Attention {
  notify(input: {
    title: string;
    message: string;
    sound: false | { name: "question" };
  }): Promise<{ ok: boolean; skipped?: string }>;
}

/** Rings the bell if the host cannot notify, unless it knows that the user is looking. Never rejects. */
export async function notify(attention: Attention | undefined, message: string, isQuiet: boolean): Promise<void> {
  const askHost = async () =>
    attention?.notify({ title: "peermesh", message, sound: !isQuiet && { name: "question" } });
  const result = await askHost().catch(ignore("the bell rings instead"));
  const hasHostSounded = isQuiet && result !== undefined && result.skipped !== "attention_disabled";
  if (!result?.ok && result?.skipped !== "focused" && !hasHostSounded) process.stdout.write("\x07");
}
