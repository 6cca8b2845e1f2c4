/** A bare durable hop: append and fdatasync, Unix socket, append and fdatasync, acknowledge. It may block its thread. */
import { once } from "node:events";
import { fdatasyncSync, openSync, writeSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { type Carrier, MESSAGE_BYTES } from "./carrier.js";

function log(path: string) {
  const fd = openSync(path, "a");
  return (bytes: Buffer) => {
    writeSync(fd, bytes);
    fdatasyncSync(fd);
  };
}

export const carrier: Carrier = {
  async receive({ folder }, onText) {
    const append = log(join(folder, "in"));
    const server = createServer((socket) => {
      let rest = Buffer.alloc(0);
      socket.on("data", (chunk) => {
        const bytes = rest.length > 0 ? Buffer.concat([rest, chunk]) : chunk;
        const count = Math.floor(bytes.length / MESSAGE_BYTES);
        rest = bytes.subarray(count * MESSAGE_BYTES);
        append(bytes.subarray(0, count * MESSAGE_BYTES));
        for (let n = 0; n < count; n++) onText(bytes.toString("utf8", n * MESSAGE_BYTES, (n + 1) * MESSAGE_BYTES));
        socket.write(Buffer.alloc(count));
      });
    });
    await once(server.listen(join(folder, "sock")), "listening");
  },

  async sender({ folder }) {
    const append = log(join(folder, "out"));
    const socket = connect(join(folder, "sock"));
    await once(socket, "connect");
    const waiting: ((value?: unknown) => void)[] = [];
    let batch: string[] = [];
    socket.on("data", (acks) => {
      for (const resolve of waiting.splice(0, acks.length)) resolve();
    });
    const commit = () => {
      const bytes = Buffer.from(batch.join(""));
      batch = [];
      append(bytes);
      socket.write(bytes);
    };
    return (text) =>
      new Promise((resolve) => {
        waiting.push(resolve);
        if (batch.push(text) === 1) setImmediate(commit);
      });
  },
};
