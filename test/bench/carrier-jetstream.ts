/** File storage, one replica, default sync, and a streaming consumer that acknowledges without waiting. */
import { AckPolicy, jetstream, jetstreamManager, StorageType } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import type { Carrier } from "./carrier.js";

export const carrier: Carrier = {
  async receive({ natsUrl }, onText) {
    const connection = await connect({ servers: natsUrl });
    const manager = await jetstreamManager(connection);
    await manager.streams.add({ name: "bench", subjects: ["bench"], storage: StorageType.File, num_replicas: 1 });
    await manager.consumers.add("bench", { durable_name: "in", ack_policy: AckPolicy.Explicit });
    const consumer = await jetstream(connection).consumers.get("bench", "in");
    await consumer.consume({
      max_messages: 1000,
      callback(message) {
        onText(message.string());
        message.ack();
      },
    });
  },

  async sender({ natsUrl }) {
    const stream = jetstream(await connect({ servers: natsUrl }));
    return (text) => stream.publish("bench", text);
  },
};
