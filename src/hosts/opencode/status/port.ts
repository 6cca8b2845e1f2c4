import { z } from "zod";
import type { Usage } from "../../../registry/status.js";
import { lazy } from "../../../util/lazy.js";

/** A session's own totals, as both versions of OpenCode keep them. They leave out its child sessions. */
export const spending = lazy(() =>
  z.object({
    id: z.string(),
    cost: z.number().catch(0),
    tokens: z
      .object({
        input: z.number(),
        output: z.number(),
        reasoning: z.number(),
        cache: z.object({ read: z.number(), write: z.number() }),
      })
      .optional()
      .catch(undefined),
  }),
);
export type Spending = z.infer<typeof spending>;

export interface Prompt {
  id: string;
  kind: "permission" | "question";
  cause: string;
}

/** What status tracking needs of a host, beyond its events. */
export interface StatusPort {
  /** Undefined when there is no such session. */
  readSpending(sessionId: string): Promise<Spending | undefined>;
  listChildren(sessionId: string): Promise<Spending[]>;
  /** The text of the model's latest message that has text. A summary is no answer. */
  readAnswer(sessionId: string): Promise<string | undefined>;
  /** Only a host whose turns outlast a reload of the plugin has it. */
  listPermissions?(sessionId: string): Promise<Prompt[]>;
}

export function toPermissionPrompt(id: string, action: string, resources: string[]): Prompt {
  const named = resources.filter((resource) => resource !== "*").join(", ");
  return { id, kind: "permission", cause: named ? `${action}: ${named}` : action };
}

/** OpenCode writes 0 where a provider gave no tokens or a model has no price, so 0 stands for no figure. */
export function addUp(all: Iterable<Spending>): Usage | undefined {
  let [input, output, cost] = [0, 0, 0];
  for (const { tokens, cost: dollars } of all) {
    input += tokens ? tokens.input + tokens.cache.read + tokens.cache.write : 0;
    output += tokens ? tokens.output + tokens.reasoning : 0;
    cost += dollars;
  }
  if (cost > 0) return { input, output, cost };
  return input + output > 0 ? { input, output } : undefined;
}
