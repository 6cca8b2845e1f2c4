/** The prefixes of our message ids, and of those that hold mail. OpenCode's own ids have hex digits after "msg_". */
export const OWN_ID_PREFIX = "msg_pm";
export const MAIL_ID_PREFIX = `${OWN_ID_PREFIX}p`;

export function isOurs(messageId: string): boolean {
  return messageId.startsWith(OWN_ID_PREFIX);
}

export function parseMailKey(messageId: string): string | undefined {
  return messageId.startsWith(MAIL_ID_PREFIX) ? messageId.slice(MAIL_ID_PREFIX.length) : undefined;
}
