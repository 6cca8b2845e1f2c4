/** The object store that carries attached files. Every machine may read it, so all that goes in is encrypted. */
import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import type { JetStreamClient, JetStreamManager } from "@nats-io/jetstream";
import { type ObjectStore, Objm } from "@nats-io/obj";
import type { NatsConnection } from "@nats-io/transport-node";
import { waitAtMost } from "../../util/async.js";
import { ignore } from "../../util/errors.js";
import { isMissing, provisionFiles } from "./provision.js";
import { FILE_BUCKET, FILE_STREAM } from "./settings.js";

const CIPHER = "aes-256-gcm";
const IV_BYTES = 12;
const TAG_BYTES = 16;
const CHUNK_BYTES = 256 * 1024;
const STALL_MS = 15_000;

function encrypt(plain: Uint8Array, key: string): Buffer {
  const iv = randomBytes(IV_BYTES);
  const cipher = createCipheriv(CIPHER, Buffer.from(key, "hex"), iv);
  return Buffer.concat([iv, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
}

/** Undefined if it was changed. */
function decrypt(sealed: Buffer, key: string): Buffer | undefined {
  try {
    const cipher = createDecipheriv(CIPHER, Buffer.from(key, "hex"), sealed.subarray(0, IV_BYTES));
    cipher.setAuthTag(sealed.subarray(-TAG_BYTES));
    return Buffer.concat([cipher.update(sealed.subarray(IV_BYTES, -TAG_BYTES)), cipher.final()]);
  } catch {
    return undefined;
  }
}

/** Stops at `size` bytes, whatever else the object holds. Undefined if it is shorter. */
async function readUpTo(data: ReadableStream<Uint8Array>, size: number): Promise<Buffer | undefined> {
  const reader = data.getReader();
  const chunks: Uint8Array[] = [];
  try {
    for (let total = 0; total < size; ) {
      let next: { value?: Uint8Array } | undefined;
      const read = reader.read().then(
        (result) => {
          next = result;
        },
        (error: unknown) => {
          if (/corrupt object/.test(String(error))) next = {};
        },
      );
      await waitAtMost(STALL_MS, read);
      if (!next) throw new Error("the download broke off");
      if (!next.value) return undefined;
      chunks.push(next.value);
      total += next.value.length;
    }
    return Buffer.concat(chunks, size);
  } finally {
    reader.cancel().catch(ignore("the download is over either way"));
  }
}

export class Objects {
  constructor(
    private readonly connection: NatsConnection,
    private readonly manager: JetStreamManager,
    private readonly stream: JetStreamClient,
  ) {}

  /** Resolves once the server has all of it. An object that is there already stays: somebody may be reading it. */
  async put(name: string, key: string, content: Uint8Array, maxBytes: number): Promise<void> {
    await provisionFiles(this.connection, this.manager);
    const store = await this.open();
    if ((await store.info(name))?.deleted === false) return;
    await store.putBlob({ name, options: { max_chunk_size: Math.min(CHUNK_BYTES, maxBytes) } }, encrypt(content, key));
  }

  /** Undefined if it is missing, or is not what `key` encrypted. Rejects if another try may succeed. */
  async get(name: string, key: string, bytes: number): Promise<Buffer | undefined> {
    if (await isMissing(this.manager, FILE_STREAM)) return undefined;
    const store = await this.open();
    const size = IV_BYTES + bytes + TAG_BYTES;
    const info = await store.info(name);
    const isPlain = info?.size === size && !info.options?.link && /^SHA-256=[\w-]{43}=?$/.test(info.digest);
    if (!isPlain || !/^\w+$/.test(info.nuid)) return undefined;
    // The library would wait for ever for an object without chunks.
    const { state } = await this.manager.streams.info(FILE_STREAM, {
      subjects_filter: `$O.${FILE_BUCKET}.C.${info.nuid}`,
    });
    const object = Object.keys(state.subjects ?? {}).length > 0 ? await store.get(name) : null;
    if (!object) return undefined;
    object.error.catch(ignore("reading the data meets the same failure"));
    const sealed = await readUpTo(object.data, size);
    return sealed && decrypt(sealed, key);
  }

  async remove(name: string): Promise<void> {
    await (await this.open()).delete(name);
  }

  private open(): Promise<ObjectStore> {
    return new Objm(this.stream).open(FILE_BUCKET, false);
  }
}
