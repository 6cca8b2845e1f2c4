/**
 * A quick check for the frames that every message causes, where the schemas cost as much as the decoding does.
 * It passes only what the schemas would pass unchanged. They judge all else, and say what is wrong.
 */
import { EPOCH, FINALS, type Frame, MAILBOX_ID, MESSAGE_ID, NAME_ANYWHERE, RECEIPTS } from "./frame.js";

type Check = (value: unknown) => boolean;
type Checks = Record<string, Check>;

const isText: Check = (value) => typeof value === "string";
const isFlag: Check = (value) => typeof value === "boolean";
const isCount: Check = (value) => Number.isSafeInteger(value) && (value as number) >= 0;

function matches(pattern: RegExp): Check {
  return (value) => typeof value === "string" && pattern.test(value);
}

function isOneOf(words: readonly unknown[]): Check {
  return (value) => words.includes(value);
}

function defineShape(own: Checks, optional: Checks) {
  const about = {
    kind: isText,
    from: matches(MAILBOX_ID),
    to: matches(MAILBOX_ID),
    epoch: matches(EPOCH),
    seq: isCount,
  };
  return { required: new Map(Object.entries({ ...about, ...own })), optional: new Map(Object.entries(optional)) };
}

const id = matches(MESSAGE_ID);
const letter = { name: matches(NAME_ANYWHERE), project: isText, text: isText, wake: isFlag, hops: isCount };
const mail = defineShape(
  { prev: isCount, id, ...letter, sentAt: Number.isFinite, expiresAt: Number.isFinite },
  { replyTo: id, waits: isFlag, notify: isFlag, kin: isFlag, far: isFlag },
);
const ack = defineShape({ id, receipt: isOneOf(RECEIPTS) }, { final: isOneOf(FINALS), seen: isFlag });
const confirm = defineShape({ stage: isCount }, {});
const SHAPES = new Map<unknown, typeof mail>(Object.entries({ mail, ack, confirm }));

export function isPlainFrame(value: unknown): value is Frame {
  const fields = value as Record<string, unknown> | null | undefined;
  const shape = SHAPES.get(fields?.kind);
  if (!shape) return false;
  let missing = shape.required.size;
  for (const name in fields) {
    const required = shape.required.get(name);
    if (required) missing--;
    if (!(required ?? shape.optional.get(name))?.(fields[name])) return false;
  }
  return missing === 0;
}
