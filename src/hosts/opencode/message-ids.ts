/** OpenCode's own message ids go on in hex digits, so they cannot start like these. */
export const OURS = "msg_pm";
export const POST = `${OURS}p`;

export function isOurs(messageId: string): boolean {
  return messageId.startsWith(OURS);
}

export function parsePostKey(messageId: string): string | undefined {
  return messageId.startsWith(POST) ? messageId.slice(POST.length) : undefined;
}
