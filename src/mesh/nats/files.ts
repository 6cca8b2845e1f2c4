/** Moves a message's files to and from the NATS server, as one object. */
import { join } from "node:path";
import { UnsendableError } from "../../delivery/ports.js";
import { sumBytes } from "../../mailbox/attachment.js";
import type { Mail } from "../../mailbox/frame.js";
import { readCopies } from "../../storage/copies.js";
import type { Paths } from "../../storage/paths.js";
import type { NatsSession } from "../../transport/nats/session.js";
import { describeFileProblem, isRefusal } from "../../transport/nats/settings.js";
import { digest } from "../../util/text.js";

/** The name depends on both ends, so mail cannot point at the object of another message. */
function toObjectName({ from, to, attached }: Mail, machine: string): string {
  const ends = [from, to].map((id) => (id.includes("@") ? id : `${id}@${machine}`));
  return digest(40, ...ends, attached?.id ?? "");
}

/** Throws `UnsendableError` if another try would not help, so that later mail goes on. */
export async function uploadFiles(session: NatsSession, mail: Mail, machine: string, paths: Paths): Promise<void> {
  const { attached } = mail;
  if (!attached?.key) return;
  const content = await readCopies(join(paths.files(mail.from), attached.id), attached.files);
  if (!content) throw new UnsendableError(mail, "the copies of its files were removed before they left. Send it again");
  try {
    await session.openObjects().put(toObjectName(mail, machine), attached.key, content, session.maxBytes);
  } catch (error) {
    throw isRefusal(error) ? new UnsendableError(mail, describeFileProblem(error)) : error;
  }
}

export async function downloadFiles(session: NatsSession, mail: Mail, machine: string): Promise<Buffer | undefined> {
  const { attached } = mail;
  if (!attached?.key) return undefined;
  return session.openObjects().get(toObjectName(mail, machine), attached.key, sumBytes(attached.files));
}

export async function deleteFiles(session: NatsSession, mail: Mail, machine: string): Promise<void> {
  await session.openObjects().remove(toObjectName(mail, machine));
}
