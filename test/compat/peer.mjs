/** A library user on the built copy in `argv[2]`. Its parent calls the client's methods, and `received`, by message. */
import { pathToFileURL } from "node:url";

const { join } = await import(pathToFileURL(`${process.argv[2]}/dist/client.js`).href);
const { reads = true, ...options } = JSON.parse(process.argv[3]);
const received = [];
const joining = join({ ...options, onMessage: reads ? (message) => void received.push(message) : undefined });
// A refused join is the answer to the first call.
joining.catch(() => {});

process.on("disconnect", () => process.exit());
process.on("message", async ({ method, args }) => {
  try {
    const client = { ...(await joining), received };
    process.send({ value: typeof client[method] === "function" ? await client[method](...args) : client[method] });
  } catch ({ name, message }) {
    process.send({ error: { name, message } });
  }
});
process.send({});
