/** The prefixes of our message ids, and of those that hold mail. OpenCode's own ids have hex digits after "msg_". */
export const OURS = "msg_pm";
export const POST = `${OURS}p`;

export function isOurs(messageId: string): boolean {
  return messageId.startsWith(OURS);
}

export function parsePostKey(messageId: string): string | undefined {
  return messageId.startsWith(POST) ? messageId.slice(POST.length) : undefined;
}
