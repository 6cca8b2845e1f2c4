import { AckPolicy, type JetStreamClient, type JetStreamManager, jetstreamManager } from "@nats-io/jetstream";
import { type KV, Kvm } from "@nats-io/kv";
import { type NatsConnection, nanos, PermissionViolationError } from "@nats-io/transport-node";
import { connectTo, REQUEST_MS } from "./connect.js";
import { provision } from "./provision.js";
import { BUCKET, type NatsSettings, toStreamName, toSubject } from "./settings.js";

const REDELIVER_MS = 2000;
const UNUSED_CONSUMER_MS = 60_000;
const IN_FLIGHT = 256;
/** Headers count towards the server's `max_payload`. */
const HEADER_BYTES = 128;

/** Resolves true once the parcel is needed no more. Any other comes again. Must not reject. */
type OnParcel = (sender: string, bytes: Uint8Array) => Promise<boolean>;
/** `at` is by the server's clock. A deleted key has no text. */
type OnNews = (key: string, text: string, at: number) => void;

/** One connection to NATS. Whatever goes wrong with it closes it, and its user starts afresh. */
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

  /** The nodes that the cluster has told of. */
  get nodes(): string[] {
    return this.connection.info?.connect_urls ?? [];
  }

  /** The most that `publish` can carry. */
  get maxBytes(): number {
    return (this.connection.info?.max_payload ?? Number.POSITIVE_INFINITY) - HEADER_BYTES;
  }

  /** Acks get no answer, so only this tells that the server forbids them. Ends when the connection closes. */
  async watchDeniedAcks(onDenied: (error: Error) => void): Promise<void> {
    for await (const status of this.connection.status()) {
      const error = status.type === "error" ? status.error : undefined;
      if (error instanceof PermissionViolationError && /^\$JS\.(ACK|FC)\./.test(error.subject)) onDenied(error);
    }
  }

  closed(): Promise<unknown> {
    return this.connection.closed();
  }

  /** Makes another machine's stream, as only an administrator may. */
  provide(machine: string): Promise<void> {
    return provision(this.connection, this.manager, machine);
  }

  /** Resolves once the server has stored it. */
  async publish(machine: string, mailbox: string, bytes: Uint8Array): Promise<void> {
    await this.stream.publish(toSubject(machine, mailbox, this.machine), bytes, { retries: 1 });
  }

  /** The caller holds the mailbox's lease. A new consumer gets all that is left, at once and in order. */
  async consume(mailbox: string, onParcel: OnParcel): Promise<() => void> {
    const stream = toStreamName(this.machine);
    await this.manager.consumers.delete(stream, mailbox).catch(() => {});
    const info = await this.manager.consumers.add(stream, {
      durable_name: mailbox,
      filter_subject: toSubject(this.machine, mailbox, "*"),
      ack_policy: AckPolicy.Explicit,
      ack_wait: nanos(REDELIVER_MS),
      max_ack_pending: -1,
      inactive_threshold: nanos(UNUSED_CONSUMER_MS),
    });
    const parcels = await this.stream.consumers.getConsumerFromInfo(info).consume({
      max_messages: IN_FLIGHT,
      idle_heartbeat: 5000,
      abort_on_missing_resource: true,
      callback: (parcel) =>
        void onParcel(parcel.subject.split(".")[3] ?? "", parcel.data)
          .then((isDone) => isDone && parcel.ack())
          .catch(() => {}),
    });
    let stopped = false;
    void parcels.closed().then(() => (stopped ? undefined : this.close()));
    return () => {
      stopped = true;
      parcels.stop();
    };
  }

  /** Under this machine's name, which is all that the server allows. */
  async announce(key: string, text: string): Promise<void> {
    await this.bucket.put(`${this.machine}.${key}`, text);
  }

  /** Gives each key's latest value, and then each change. */
  async watch(onNews: OnNews): Promise<void> {
    const news = await this.bucket.watch();
    const follow = async (): Promise<void> => {
      for await (const entry of news) onNews(entry.key, entry.string(), entry.created.getTime());
    };
    void follow()
      .catch(() => {})
      .then(() => this.close());
    void this.closed().then(() => news.stop());
  }

  /** Never rejects. */
  close(): Promise<void> {
    return this.connection.close().catch(() => {});
  }
}
