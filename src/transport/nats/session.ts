import {
  AckPolicy,
  type ConsumerMessages,
  type JetStreamClient,
  type JetStreamManager,
  jetstreamManager,
} from "@nats-io/jetstream";
import { type KV, Kvm } from "@nats-io/kv";
import { type NatsConnection, nanos, PermissionViolationError } from "@nats-io/transport-node";
import { ignore } from "../../util/errors.js";
import { connectTo, REQUEST_MS } from "./connect.js";
import { Objects } from "./objects.js";
import { provision, provisionFiles } from "./provision.js";
import { BUCKET, type NatsSettings, toStreamName, toSubject } from "./settings.js";

const REDELIVER_MS = 2000;
const UNUSED_CONSUMER_MS = 60_000;
const IN_FLIGHT = 256;
/** Headers count towards the server's `max_payload`. */
const HEADER_BYTES = 128;

/** Resolves true once the batch is handled. Otherwise the server sends it again. Must not reject. */
type OnBatch = (sender: string, bytes: Uint8Array) => Promise<boolean>;
/** `at` is by the server's clock. A deleted key has no text. */
type OnUpdate = (key: string, text: string, at: number) => void;

/** One connection to NATS. Any failure closes it, and the caller opens a new one. */
export class NatsSession {
  private constructor(
    private readonly connection: NatsConnection,
    private readonly manager: JetStreamManager,
    private readonly stream: JetStreamClient,
    private readonly bucket: KV,
    private readonly machine: string,
  ) {}

  static async open(settings: NatsSettings, learned?: readonly string[]): Promise<NatsSession> {
    const connection = await connectTo(settings, learned);
    try {
      const manager = await jetstreamManager(connection, { checkAPI: false, timeout: REQUEST_MS });
      await provision(connection, manager, settings.machine);
      const stream = manager.jetstream();
      return new NatsSession(connection, manager, stream, await new Kvm(stream).open(BUCKET), settings.machine);
    } catch (error) {
      await connection.close();
      throw error;
    }
  }

  /** The nodes that the cluster has announced. */
  get nodes(): string[] {
    return this.connection.info?.connect_urls ?? [];
  }

  /** The most that `publish` can carry. */
  get maxBytes(): number {
    return (this.connection.info?.max_payload ?? Number.POSITIVE_INFINITY) - HEADER_BYTES;
  }

  /** Acks get no reply, so only this shows that the server forbids them. Ends when the connection closes. */
  async watchDeniedAcks(onDenied: (error: Error) => void): Promise<void> {
    for await (const status of this.connection.status()) {
      const error = status.type === "error" ? status.error : undefined;
      if (error instanceof PermissionViolationError && /^\$JS\.(ACK|FC)\./.test(error.subject)) onDenied(error);
    }
  }

  closed(): Promise<unknown> {
    return this.connection.closed();
  }

  /** Makes another machine's stream and the store for files, as only an administrator may. */
  async provide(machine: string): Promise<void> {
    await provision(this.connection, this.manager, machine);
    await provisionFiles(this.connection, this.manager);
  }

  /** The store for attached files. */
  openObjects(): Objects {
    return new Objects(this.connection, this.manager, this.stream);
  }

  /** Resolves once the server has stored it. */
  async publish(machine: string, mailbox: string, bytes: Uint8Array): Promise<void> {
    await this.stream.publish(toSubject(machine, mailbox, this.machine), bytes, { retries: 1 });
  }

  /** The caller holds the mailbox's lease. A new consumer gets all that is left, at once and in order. */
  async consume(mailbox: string, onBatch: OnBatch): Promise<() => void> {
    const stream = toStreamName(this.machine);
    await this.manager.consumers.delete(stream, mailbox).catch(ignore("usually there is none; add reports a conflict"));
    const info = await this.manager.consumers.add(stream, {
      durable_name: mailbox,
      filter_subject: toSubject(this.machine, mailbox, "*"),
      ack_policy: AckPolicy.Explicit,
      ack_wait: nanos(REDELIVER_MS),
      max_ack_pending: -1,
      inactive_threshold: nanos(UNUSED_CONSUMER_MS),
    });
    const batches = await this.stream.consumers.getConsumerFromInfo(info).consume({
      max_messages: IN_FLIGHT,
      idle_heartbeat: 5000,
      abort_on_missing_resource: true,
      callback: (batch) =>
        void onBatch(batch.subject.split(".")[3] ?? "", batch.data)
          .then((isDone) => isDone && batch.ack())
          .catch(ignore("without an ack, the server sends it again")),
    });
    let stopped = false;
    void batches.closed().then(() => (stopped ? undefined : this.close()));
    this.closeIfSilent(batches).catch(ignore("a consumer that has failed closes the connection above"));
    return () => {
      stopped = true;
      batches.stop();
    };
  }

  /** A consumer in a cluster can lose its leader for good. The next connection replaces it with a new one. */
  private async closeIfSilent(batches: ConsumerMessages): Promise<void> {
    for await (const { type } of batches.status()) if (type === "heartbeats_missed") return this.close();
  }

  /** Writes a key under this machine's name, which is all that the server allows. */
  async announce(key: string, text: string): Promise<void> {
    await this.bucket.put(`${this.machine}.${key}`, text);
  }

  /** Gives each key's latest value, and then each change. */
  async watch(onUpdate: OnUpdate): Promise<void> {
    const updates = await this.bucket.watch();
    const follow = async (): Promise<void> => {
      for await (const entry of updates) onUpdate(entry.key, entry.string(), entry.created.getTime());
    };
    void follow()
      .catch(ignore("the connection is closed next, and the caller reconnects"))
      .then(() => this.close());
    void this.closed().then(() => updates.stop());
  }

  /** Never rejects. */
  close(): Promise<void> {
    return this.connection.close().catch(ignore("the connection is of no further use"));
  }
}
