/**
 * Shows text in an editor that runs `opencode acp`. The host passes on only what the model says, so we send the
 * protocol's notification ourselves. Standard output is the connection, and the host also writes whole lines to it.
 */

/** Does nothing outside an editor. */
export function showInEditor(sessionId: string, from: "user" | "agent", text: string): void {
  // Programs that the host starts inherit the variable, so the command line must agree.
  if (process.env.OPENCODE_CLIENT !== "acp" || !process.argv.includes("acp")) return;
  const update = { sessionUpdate: `${from}_message_chunk`, content: { type: "text", text: `${text}\n\n` } };
  const notification = { jsonrpc: "2.0", method: "session/update", params: { sessionId, update } };
  process.stdout.write(`${JSON.stringify(notification)}\n`);
}
