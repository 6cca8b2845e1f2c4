import {
  DiscardPolicy,
  JetStreamApiCodes,
  JetStreamApiError,
  type JetStreamManager,
  RetentionPolicy,
  StorageType,
} from "@nats-io/jetstream";
import { Kvm } from "@nats-io/kv";
import { type NatsConnection, nanos } from "@nats-io/transport-node";
import { BUCKET, streamOf, subjectOf } from "./settings.js";

const DAY_MS = 24 * 60 * 60_000;
const MAIL_MS = 30 * DAY_MS;
const PRESENCE_MS = 7 * DAY_MS;
/** From one machine to one mailbox. Past it, mail waits in its sender's outbox. */
const MAX_PARCELS = 10_000;

async function isMissing(manager: JetStreamManager, stream: string): Promise<boolean> {
  return manager.streams.info(stream).then(
    () => false,
    (error: unknown) => {
      if (error instanceof JetStreamApiError && error.code === JetStreamApiCodes.StreamNotFound) return true;
      throw error;
    },
  );
}

/** Makes what is missing of the bucket and the machine's stream, and leaves alone what is there. */
export async function provision(connection: NatsConnection, manager: JetStreamManager, machine: string): Promise<void> {
  const replicas = connection.info?.cluster ? 3 : 1;
  if (await isMissing(manager, `KV_${BUCKET}`))
    await new Kvm(connection).create(BUCKET, { replicas, ttl: PRESENCE_MS, storage: StorageType.File });
  if (!(await isMissing(manager, streamOf(machine)))) return;
  await manager.streams.add({
    name: streamOf(machine),
    subjects: [subjectOf(machine, "*", "*")],
    retention: RetentionPolicy.Workqueue,
    storage: StorageType.File,
    num_replicas: replicas,
    max_age: nanos(MAIL_MS),
    max_msgs_per_subject: MAX_PARCELS,
    discard: DiscardPolicy.New,
    discard_new_per_subject: true,
  });
}
