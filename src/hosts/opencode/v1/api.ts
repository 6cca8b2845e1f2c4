import type { PluginInput } from "@opencode-ai/plugin";
import { z } from "zod";
import type { SessionInfo } from "../../../sessions/host.js";

export type Client = PluginInput["client"];

/** The agent and model that a session runs with. A prompt that leaves them out resets them. */
export interface Choice {
  agent?: string;
  model?: { providerID: string; modelID: string };
  variant?: string;
}

export interface TextPart {
  id?: string;
  type: "text";
  text: string;
  /** Goes only to the model. */
  synthetic?: boolean;
  /** Goes only to the screen. */
  ignored?: boolean;
}

/** The SDK's types lag behind the host, so what we rely on is checked. */
export const hostSession = z.object({
  id: z.string(),
  title: z.string(),
  parentID: z.string().optional(),
  agent: z.string().optional(),
  model: z.object({ id: z.string(), providerID: z.string(), variant: z.string().optional() }).optional(),
  revert: z.unknown().optional(),
  time: z.object({ archived: z.number().nullish() }).optional(),
});
export type HostSession = z.infer<typeof hostSession>;

export function toSessionInfo({ id, title, parentID, revert, time }: HostSession): SessionInfo {
  return {
    id,
    title: title.slice(0, 200),
    parent: parentID,
    inUndo: Boolean(revert),
    archived: Boolean(time?.archived),
  };
}

export function toChoice({ agent, model }: HostSession): Choice {
  const variant = model?.variant === "default" ? undefined : model?.variant;
  return { agent, model: model && { providerID: model.providerID, modelID: model.id }, variant };
}

/** The SDK gives failures as values. Undefined stands for 404. */
export async function unwrap<T>(
  request: Promise<{ data?: T; error?: unknown; response?: Response }>,
): Promise<T | undefined> {
  const { data, error, response } = await request;
  if (response?.status === 404) return undefined;
  if (!response?.ok) throw new Error(`OpenCode answered ${response?.status}: ${JSON.stringify(error)?.slice(0, 200)}`);
  return data;
}

export async function readSession(client: Client, id: string): Promise<HostSession | undefined> {
  const session = await unwrap(client.session.get({ path: { id } }));
  return session && hostSession.parse(session);
}

export function toast(client: Client, message: string, variant: "info" | "warning"): void {
  client.tui.showToast({ body: { title: "peermesh", message, variant } }).catch(() => {});
}

/** Tells the user of a fault, on screen and in the log. If that fails too, nowhere is left to say so. */
export function warn(client: Client, message: string): void {
  client.app.log({ body: { service: "peermesh", level: "warn", message: `peermesh: ${message}` } }).catch(() => {});
  toast(client, message, "warning");
}

/** Empty if the host does not say. This route belongs to no directory, so it answers while plugins still load. */
export async function readVersion(client: Client): Promise<string> {
  // The SDK has no method for the route, and lets any method's URL be replaced.
  const request: object = { url: "/global/health" };
  try {
    return z.object({ version: z.string() }).parse(await unwrap(client.path.get(request))).version;
  } catch {
    // Every release that is known to be too old does answer.
    return "";
  }
}
