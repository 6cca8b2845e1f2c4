import { JetStreamApiError, jetstreamManager } from "@nats-io/jetstream";
import { connectTo, REQUEST_MS } from "./connect.js";
import { isMissing } from "./provision.js";
import { BUCKET, BUCKET_STREAM, type NatsSettings, toStreamName } from "./settings.js";

/**
 * Checks that this machine could use the server, and changes nothing there. Rejects with the cause if it could not.
 * A client cannot ask for its permissions, so each is tested with a request that JetStream always turns down.
 */
export async function inspectServer(settings: NatsSettings) {
  const connection = await connectTo(settings);
  try {
    const manager = await jetstreamManager(connection, { checkAPI: false, timeout: REQUEST_MS });
    const { domain } = await manager.getAccountInfo();
    const missing: string[] = [];
    for (const stream of [BUCKET_STREAM, toStreamName(settings.machine)])
      if (await isMissing(manager, stream)) missing.push(stream);
    // An empty body describes no stream.
    for (const stream of missing)
      await connection.request(`$JS.API.STREAM.CREATE.${stream}`, "", { timeout: REQUEST_MS });
    if (!missing.includes(BUCKET_STREAM)) {
      await manager
        .jetstream()
        .publish(`$KV.${BUCKET}.${settings.machine}.doctor`, "", { expect: { streamName: "no-such-stream" } })
        .catch((error: unknown) => {
          if (!(error instanceof JetStreamApiError)) throw error;
        });
    }
    return {
      /** False if the first peer has yet to create the streams. */
      hasStreams: missing.length === 0,
      /** Machines in different JetStream domains do not see each other. */
      domain,
    };
  } finally {
    await connection.close();
  }
}
