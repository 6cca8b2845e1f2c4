import {
  DiscardPolicy,
  JetStreamApiCodes,
  JetStreamApiError,
  type JetStreamManager,
  RetentionPolicy,
  StorageType,
} from "@nats-io/jetstream";
import { Kvm } from "@nats-io/kv";
import { Objm } from "@nats-io/obj";
import { type NatsConnection, nanos } from "@nats-io/transport-node";
import { BUCKET, BUCKET_STREAM, FILE_BUCKET, FILE_STREAM, toStreamName, toSubject } from "./settings.js";

const DAY_MS = 24 * 60 * 60_000;
const MAIL_MS = 30 * DAY_MS;
const PRESENCE_MS = 7 * DAY_MS;
/** The most batches from one machine to one mailbox. Further mail waits in its sender's outbox. */
const MAX_BATCHES = 10_000;
/** Sizes for an account that demands one for each stream. The server reserves that much. */
const MAIL_BYTES = 64 * 1024 * 1024;
const FILE_BYTES = 256 * 1024 * 1024;
const PRESENCE_BYTES = 16 * 1024 * 1024;
/** One stream takes at most this part of such an account, so that other machines have room. */
const ACCOUNT_SHARE = 1 / 16;

const MAX_BYTES_REQUIRED = 10_113;
/** No suitable peers, insufficient resources, and replicas without a cluster. */
const TOO_FEW_NODES = [10_005, 10_023, 10_074];

interface Size {
  replicas: number;
  maxBytes?: number;
}

export async function isMissing(manager: JetStreamManager, stream: string): Promise<boolean> {
  return manager.streams.info(stream).then(
    () => false,
    (error: unknown) => {
      if (error instanceof JetStreamApiError && error.code === JetStreamApiCodes.StreamNotFound) return true;
      throw error;
    },
  );
}

async function findAllowedBytes(manager: JetStreamManager, replicas: number, wanted: number): Promise<number> {
  const { limits, tiers } = await manager.getAccountInfo();
  const { max_storage, storage_max_stream_bytes } = tiers?.[replicas === 1 ? "R1" : "R3"]?.limits ?? limits;
  const caps = [storage_max_stream_bytes, Math.floor(max_storage * ACCOUNT_SHARE)];
  return Math.min(wanted, ...caps.filter((cap) => cap > 0));
}

/** A client cannot see how many nodes store streams, so the server's answer decides. */
async function createToFit(
  manager: JetStreamManager,
  size: Size,
  wantedBytes: number,
  create: (size: Size) => Promise<unknown>,
): Promise<void> {
  try {
    await create(size);
  } catch (error) {
    if (!(error instanceof JetStreamApiError)) throw error;
    const { replicas, maxBytes } = size;
    const retry = (next: Size): Promise<void> => createToFit(manager, next, wantedBytes, create);
    if (error.code === MAX_BYTES_REQUIRED && !maxBytes)
      return retry({ replicas, maxBytes: await findAllowedBytes(manager, replicas, wantedBytes) });
    if (TOO_FEW_NODES.includes(error.code) && replicas > 1) return retry({ replicas: replicas - 1 });
    throw error;
  }
}

/** Makes the object store for attached files, if it is missing. */
export async function provisionFiles(connection: NatsConnection, manager: JetStreamManager): Promise<void> {
  if (!(await isMissing(manager, FILE_STREAM))) return;
  await createToFit(
    manager,
    { replicas: connection.info?.cluster ? 3 : 1 },
    FILE_BYTES,
    ({ replicas, maxBytes = -1 }) =>
      new Objm(connection).create(FILE_BUCKET, {
        replicas,
        max_bytes: maxBytes,
        ttl: nanos(MAIL_MS),
        storage: StorageType.File,
      }),
  );
}

/** Makes what is missing of the bucket and the machine's stream, and leaves alone what is there. */
export async function provision(connection: NatsConnection, manager: JetStreamManager, machine: string): Promise<void> {
  const size = { replicas: connection.info?.cluster ? 3 : 1 };
  if (await isMissing(manager, BUCKET_STREAM)) {
    await createToFit(manager, size, PRESENCE_BYTES, ({ replicas, maxBytes = -1 }) =>
      new Kvm(connection).create(BUCKET, {
        replicas,
        max_bytes: maxBytes,
        ttl: PRESENCE_MS,
        storage: StorageType.File,
      }),
    );
  }
  if (!(await isMissing(manager, toStreamName(machine)))) return;
  await createToFit(manager, size, MAIL_BYTES, ({ replicas, maxBytes = -1 }) =>
    manager.streams.add({
      name: toStreamName(machine),
      subjects: [toSubject(machine, "*", "*")],
      retention: RetentionPolicy.Workqueue,
      storage: StorageType.File,
      num_replicas: replicas,
      max_bytes: maxBytes,
      max_age: nanos(MAIL_MS),
      max_msgs_per_subject: MAX_BATCHES,
      discard: DiscardPolicy.New,
      discard_new_per_subject: true,
    }),
  );
}
