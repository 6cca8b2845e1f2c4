/** The server's end of `peermesh hook`: a socket that takes lines of JSON, and the pointers to it. */
import { randomBytes } from "node:crypto";
import { readlink, rm, stat, symlink } from "node:fs/promises";
import type { Socket } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { z } from "zod";
import { disk } from "../../../storage/disk.js";
import { isRefused } from "../../../storage/owner.js";
import { listSocketFolders, Paths } from "../../../storage/paths.js";
import { Listener } from "../../../transport/listener.js";
import { errorText, ignore, succeeds } from "../../../util/errors.js";
import type { HookAnswer, HookOutput } from "./output.js";
import {
  type HookRequest,
  readNamespace,
  resolvePointers,
  toProcessKey,
  toSessionKey,
  WRITTEN_LINE,
} from "./pointers.js";

const hookRequest = z.object({
  event: z.unknown(),
  cwd: z.string(),
  wait: z.boolean(),
  match: z.enum(["session", "only server", "one of several"]),
});

export interface HookReply extends Omit<HookAnswer, "text"> {
  output: HookOutput;
}

/** Undefined if the event is not this server's. `signal` aborts when the hook has gone. */
export type AnswerHook = (request: HookRequest, signal: AbortSignal) => Promise<HookReply | undefined>;

export class HookListener {
  private readonly id = randomBytes(6).toString("hex");
  private readonly folder: string;
  private readonly listener: Listener;
  private readonly pointers = new Set<string>();
  private namespace = "";

  constructor(
    private readonly storageDir: string,
    private readonly answer: AnswerHook,
    private readonly report: (problem: string) => void,
  ) {
    this.folder = resolvePointers(storageDir);
    const folders = listSocketFolders(new Paths(storageDir), process.env);
    this.listener = new Listener(folders, `${this.id}.sock`, (socket) => {
      this.serve(socket).catch((error: unknown) => report(`a hook got no answer: ${errorText(error)}`));
    });
  }

  /** Never rejects. */
  async open(agentPid: number): Promise<void> {
    await new Paths(this.storageDir).prepare().catch(ignore("joining the mesh reports it"));
    await this.listener.bind();
    this.namespace = await readNamespace();
    await this.addPointer(`${toProcessKey(agentPid, this.namespace)}${this.id}`);
    void this.removeDeadPointers().catch(ignore("the next server tries again"));
  }

  /** Never rejects. */
  addSession(sessionId: string): Promise<void> {
    return this.addPointer(`${toSessionKey(sessionId)}${this.namespace}@${this.id}`);
  }

  async close(): Promise<void> {
    for (const pointer of this.pointers) await rm(pointer).catch(ignore("the next server removes it"));
    await this.listener.close();
  }

  private async addPointer(name: string): Promise<void> {
    const [pointer, { path }] = [join(this.folder, name), this.listener];
    if (!path || this.pointers.has(pointer)) return;
    this.pointers.add(pointer);
    try {
      await disk.makeFolder(this.folder);
      await symlink(path, pointer);
    } catch (error) {
      this.report(`hooks cannot find this server, so mail comes only through read_messages: ${errorText(error)}`);
    }
  }

  /** A socket of another namespace may be alive where we cannot see it. */
  private async removeDeadPointers(): Promise<void> {
    for (const name of await disk.list(this.folder)) {
      const pointer = join(this.folder, name);
      const socket = await readlink(pointer);
      const isThere = await succeeds(stat(socket));
      if (isThere ? await isRefused(socket) : name.includes(`@${this.namespace}@`)) await rm(pointer, { force: true });
    }
  }

  private async serve(socket: Socket): Promise<void> {
    const gone = new AbortController();
    const reader = createInterface({ input: socket }).on("error", ignore("the socket closes next"));
    socket.on("error", ignore("it closes next")).on("close", () => {
      gone.abort();
      reader.close();
    });
    const lines = reader[Symbol.asyncIterator]();
    const readLine = async (): Promise<string | undefined> =>
      (await lines.next().catch(ignore("the hook has gone")))?.value;
    try {
      const first = await readLine();
      if (first === undefined) return;
      const reply = await this.answer(hookRequest.parse(JSON.parse(first)), gone.signal);
      socket.write(`${JSON.stringify(reply?.output ?? null)}\n`);
      const wasWritten = (await readLine()) === WRITTEN_LINE;
      await reply?.settle?.(wasWritten);
    } finally {
      socket.destroy();
    }
  }
}
