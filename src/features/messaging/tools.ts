import { z } from "zod";
import type { FeatureEnv } from "../../api/feature.js";
import { defineTool, type Tool } from "../../api/tool.js";
import { formatEnvelope } from "../../delivery/envelope.js";
import { MAX_WAIT_SECONDS } from "../../mesh/send-request.js";
import { isOnline } from "../../registry/roster.js";
import { nonce } from "../../util/ids.js";
import { formatAgents, formatSendResult, formatSentMessage, MAX_ROWS } from "./text.js";

export const createTools = (env: FeatureEnv): Tool[] => [
  defineTool({
    name: "list_agents",
    format: "text",
    description: "List the other agent sessions that you can message.",
    args: { include_offline: z.boolean().optional() },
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
    format: "text",
    description:
      "Send plain text to another agent session. Its answer arrives as a message: do not poll, and never resend one that is queued or held.",
    args: {
      to: z.string().optional().describe("Name or id from list_agents, @project or @all"),
      message: z.string(),
      reply_to: z.string().optional().describe("Id of the message that you answer; replaces `to`"),
      wake: z.boolean().optional().describe("false: start no turn there"),
      wait_seconds: z.number().min(0).max(MAX_WAIT_SECONDS).optional().describe("Wait for the reply and return it"),
      notify_when_idle: z.boolean().optional().describe("Hear when the turn that read it ends"),
    },
    async run(
      { to, message, reply_to, wake, wait_seconds: seconds = 0, notify_when_idle },
      { localPeer, signal, kept },
    ) {
      const result = await (await localPeer()).send({
        to,
        text: message,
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
    format: "text",
    description: "See what became of a message that you sent.",
    args: { message_id: z.string().describe("Its Tracking ID") },
    async run({ message_id }, context) {
      return formatSentMessage(await (await context.localPeer()).status(message_id.trim()));
    },
  }),
];
