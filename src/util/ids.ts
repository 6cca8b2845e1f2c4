import { customAlphabet } from "nanoid";

/** No capitals and no dash: an id is safe as a file name and never looks like a flag. */
export const nonce = customAlphabet("0123456789abcdefghijklmnopqrstuvwxyz", 12);
