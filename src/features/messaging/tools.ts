import { z } from "zod";
import type { FeatureEnv } from "../../api/feature.js";
import { defineTool, type Tool } from "../../api/tool.js";
import { formatEnvelope } from "../../delivery/consumer.js";
import { formatSentMessage, type SendResult } from "../../delivery/outcome.js";
import { MAX_WAIT_SECONDS } from "../../mesh/send-request.js";
import { isOnline } from "../../registry/roster.js";
import { nonce } from "../../util/ids.js";
import { lazy } from "../../util/lazy.js";
import { toOneLine } from "../../util/text.js";
import { allowFiles } from "./files.js";
import { formatAgents, formatRows, MAX_ROWS } from "./text.js";

/** The result of `send_message`. The command line prints the same text. */
export function formatSendResult({ id, status, detail, noReply, results }: SendResult): string {
  if (results) {
    const row = (one: (typeof results)[number]): string =>
      `- "${one.to.name}": ${formatSendResult(one).replace("\n", " ")}`;
    return [`${status}: ${detail}.`, ...formatRows(results, row)].join("\n");
  }
  if (status === "error") return `error: ${toOneLine(detail ?? "", 2000)}`;
  const why = toOneLine(detail ?? "it is with the recipient", 400);
  const advice = {
    queued: " It is safe on disk; do not send it again.",
    held: " It waits for the recipient's user.",
    refused: " Nothing was kept.",
    full: " Nothing was kept.",
  };
  const later = status === "refused" || status === "full" ? "" : " A later reply comes as a message.";
  const wait = noReply ? `\nNo reply: ${toOneLine(noReply, 2000)}.${later}` : "";
  return `${status}: ${why}.${status === "delivered" || status === "duplicate" ? "" : advice[status]}\nTracking ID: ${id}${wait}`;
}

export const createTools = (env: FeatureEnv): Tool[] => [
  defineTool({
    name: "list_agents",
    effect: "read",
    format: "text",
    description: "List the other agent sessions that you can message.",
    args: lazy(() => ({ include_offline: z.boolean().optional() })),
    async run({ include_offline = false }, context) {
      const me = await context.localPeer();
      const peers = me.peersForModel();
      const shown = peers.then((all) => all.filter(isOnline).slice(0, MAX_ROWS));
      const presence = await env.describePeers(shown, me.project);
      return formatAgents(await peers, me, include_offline, presence);
    },
  }),
  defineTool({
    name: "send_message",
    effect: "send",
    format: "text",
    description:
      "Send plain text to another agent session. Its answer arrives as a message: do not poll, and never resend one that is queued or held.",
    args: lazy(() => ({
      to: z.string().optional().describe("Name or id from list_agents, @project or @all"),
      message: z.string(),
      files: z.array(z.string()).optional().describe("Paths to attach as copies, 10 MiB in all"),
      reply_to: z.string().optional().describe("Id of the message that you answer; replaces `to`"),
      wake: z.boolean().optional().describe("false: start no turn there"),
      wait_seconds: z.number().min(0).max(MAX_WAIT_SECONDS).optional().describe("Wait for the reply and return it"),
      notify_when_idle: z.boolean().optional().describe("Hear when the turn that read it ends"),
    })),
    async run({ to, message, files = [], reply_to, wake, wait_seconds: seconds = 0, notify_when_idle }, context) {
      const { localPeer, signal, kept } = context;
      const allowed = files.length > 0 ? await allowFiles(files, context) : undefined;
      const result = await (await localPeer()).send({
        to,
        text: message,
        files: allowed,
        replyTo: reply_to?.trim() || undefined,
        wake,
        wait: { seconds, signal, kept },
        notify: notify_when_idle || undefined,
      });
      const text = result.reply
        ? `${formatSendResult(result)}\n${formatEnvelope(result.reply, nonce())}`
        : formatSendResult(result);
      return { text, isError: result.status === "error" };
    },
  }),
  defineTool({
    name: "peer_message_status",
    effect: "read",
    format: "text",
    description: "See what became of a message that you sent.",
    args: lazy(() => ({ message_id: z.string().describe("Its Tracking ID") })),
    async run({ message_id }, context) {
      return formatSentMessage(await (await context.localPeer()).status(message_id.trim()));
    },
  }),
];
