/**
 * A plugin that starts the wake benchmark's clocks inside OpenCode, on orders from a Unix socket.
 * Where `PROBE_MESH` is set it wraps the built plugin; elsewhere none of our code is loaded.
 */
import { once } from "node:events";
import { createServer } from "node:net";

export interface Order {
  way: "mesh" | "store, wake" | "one call";
  /** The sender for the mesh, else the recipient. */
  sessionID: string;
  args: { to: string; message: string };
  post: { id: string; shown: string; sent: string };
}

export interface Receipt {
  startedAt: number;
  result?: string;
  error?: string;
}

/** The wall clock, which processes share, in fractions of a millisecond. */
export const now = (): number => performance.timeOrigin + performance.now();

const mesh = process.env.PROBE_MESH ? (await import("../../dist/server.js")).default : undefined;

async function obey(ways: Record<Order["way"], (order: Order) => Promise<unknown>>): Promise<void> {
  const server = createServer((socket) =>
    socket.once("data", async (bytes) => {
      const order: Order = JSON.parse(bytes.toString());
      const receipt: Receipt = { startedAt: now() };
      try {
        const result = await ways[order.way](order);
        if (typeof result === "string") receipt.result = result;
      } catch (error) {
        receipt.error = String(error);
      }
      socket.end(JSON.stringify(receipt));
    }),
  );
  await once(server.listen(process.env.PROBE_SOCKET), "listening");
}

async function server(input, options) {
  const hooks = (await mesh?.server(input, options)) ?? {};
  const { session } = input.client;
  const request = ({ sessionID, post }: Order, more = {}) => {
    const parts = [
      { type: "text", text: post.shown, ignored: true },
      { type: "text", text: post.sent, synthetic: true },
    ];
    const choice = { agent: "build", model: { providerID: "scripted", modelID: "main" } };
    return { path: { id: sessionID }, body: { ...choice, messageID: post.id, parts, ...more }, throwOnError: true };
  };
  await obey({
    mesh: ({ args, sessionID }) => hooks.tool.send_message.execute(args, { sessionID }),
    async "store, wake"(order) {
      await session.prompt(request(order, { noReply: true }));
      await session.promptAsync(request(order, { parts: [] }));
    },
    "one call": (order) => session.promptAsync(request(order)),
  });
  return hooks;
}

async function setup(ctx) {
  if (!ctx?.session) return undefined;
  const ours = new Map();
  const transform = (edit) =>
    ctx.tool.transform((tools) => edit({ add: (tool) => ours.set(tool.name, tool) && tools.add(tool) }));
  const close = await mesh?.setup({ ...ctx, tool: { ...ctx.tool, transform } });
  const admit = ({ sessionID, post: { id, sent, shown } }: Order, resume: boolean) =>
    ctx.session.synthetic({ sessionID, id, text: sent, description: shown, delivery: "steer", resume });
  await obey({
    mesh: async ({ args, sessionID }) => (await ours.get("send_message").execute(args, { sessionID })).content,
    async "store, wake"(order) {
      await admit(order, false);
      await admit(order, true);
    },
    "one call": (order) => admit(order, true),
  });
  return close;
}

export default { id: "wake-probe", server, setup };
