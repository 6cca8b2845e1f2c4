// A peer that answers every message. Run it, then: peermesh send echo "hello" --as me
import { join } from "opencode-peermesh/client";

const me = await join({
  name: "echo",
  async onMessage({ id, from, text }) {
    // After a crash a handler can get its last messages again. An id derived from theirs keeps the answer single.
    await me.send(from.id, `you said: ${text}`, { replyTo: id, id: `echo-${from.id}-${id}` });
  },
});

console.log(`"${me.name}" is listening. Ctrl-C stops.`);
process.once("SIGINT", () => me.close());
