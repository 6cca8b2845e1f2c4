import { z } from "zod";
import type { Conversations } from "../../../sessions/conversations.js";
import { lazy } from "../../../util/lazy.js";
import { type StatusPort, spending, toPermissionPrompt } from "../status/port.js";
import { type Context, isNotFound } from "./api.js";

const PAGE = 200;

export const permissionRequest = lazy(() =>
  z.object({
    id: z.string(),
    action: z.string().catch("permission"),
    resources: z.array(z.string()).catch([]),
  }),
);
const page = lazy(() =>
  z.object({
    data: z.array(spending.extend({ parentID: z.string().nullish() })),
    cursor: z.object({ next: z.string().nullish() }).optional(),
  }),
);

export function createStatusPort(ctx: Context, conversations: Conversations): StatusPort {
  return {
    async readSpending(sessionID) {
      try {
        return spending.parse(await ctx.session.get({ sessionID }));
      } catch (error) {
        if (isNotFound(error)) return undefined;
        throw error;
      }
    },
    async listChildren(parentID) {
      const children = [];
      let cursor: string | undefined;
      do {
        const listed = page.parse(await ctx.session.list({ limit: PAGE, ...(cursor ? { cursor } : { parentID }) }));
        children.push(...listed.data.filter((one) => one.parentID === parentID));
        cursor = listed.data.length === PAGE ? (listed.cursor?.next ?? undefined) : undefined;
      } while (cursor);
      return children;
    },
    readAnswer: async (sessionID) =>
      (await conversations.read(sessionID)).findLast(({ role, text }) => role === "assistant" && text.trim())?.text,
    listPermissions: async (sessionID) =>
      z
        .array(permissionRequest)
        .parse(await ctx.permission.list({ sessionID }))
        .map(({ id, action, resources }) => toPermissionPrompt(id, action, resources)),
  };
}
