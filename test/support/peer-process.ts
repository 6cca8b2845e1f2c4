import { appendFileSync } from "node:fs";
import { type Client, join } from "../../src/client.js";

/** A library user that a test can kill. It writes each text that it gets to `log`, and hangs at the text `hangAt`. */
const { log, hangAt, ...options } = JSON.parse(process.argv[2] as string);
const joining = join({
  ...options,
  async onMessage({ id, text }) {
    appendFileSync(log, `${JSON.stringify({ id, text })}\n`);
    if (text === hangAt) await new Promise(() => {});
  },
});

process.on("disconnect", () => process.exit(1));
process.on("message", async ([n, method, args]: [number, keyof Client, unknown[]]) => {
  const member = (await joining)[method];
  process.send?.([n, typeof member === "function" ? await Reflect.apply(member, undefined, args) : member]);
  if (method === "close") process.channel?.unref();
});
