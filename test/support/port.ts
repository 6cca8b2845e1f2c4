/** Ports for programs that bind them later, or again after a restart. */
import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";

/** Below the ports that Linux and macOS hand out for port 0 and for outgoing connections. */
const [FIRST, END] = [20_000, 32_768];

/** A port that nothing listens on. Until this process ends, it holds the same UDP port, so no other test picks it. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(FIRST, END);
    const claim = createSocket("udp4").unref();
    try {
      await once(claim.bind(port, "127.0.0.1"), "listening");
      const probe = createServer().listen(port, "127.0.0.1");
      await once(probe, "listening");
      await once(probe.close(), "close");
      return port;
    } catch (error) {
      claim.close();
      if (error.code !== "EADDRINUSE") throw error;
    }
  }
}
