import { once } from "node:events";
import { chmod, rm, utimes } from "node:fs/promises";
import { createServer, type Server, type Socket } from "node:net";
import { join } from "node:path";
import { makePrivateFolder } from "../storage/paths.js";
import { errorText, ignore, succeeds } from "../util/errors.js";

/** A process's Unix socket. The file's modification time is the process's heartbeat. */
export class Listener {
  /** Unset while no folder takes the socket; `problem` then says why. */
  path: string | undefined;
  problem: string | undefined;
  private server: Server | undefined;

  constructor(
    private readonly folders: readonly string[],
    private readonly fileName: string,
    private readonly onConnection: (socket: Socket) => void,
  ) {}

  /** Listens in the first folder that works. Never throws. */
  async bind(): Promise<void> {
    await this.close();
    const failures: string[] = [];
    for (const folder of this.folders) {
      const path = join(folder, this.fileName);
      const server = createServer(this.onConnection);
      try {
        await makePrivateFolder(folder);
        await once(server.listen(path), "listening");
        server.unref().on("error", ignore("a peer whose connection fails uses the drop folder"));
        await chmod(path, 0o600);
        this.server = server;
        this.path = path;
        this.problem = undefined;
        return;
      } catch (error) {
        server.close();
        failures.push(`${folder}: ${errorText(error)}`);
      }
    }
    this.problem = `no folder takes our socket, so peers see us as offline (${failures.join("; ")}). Set XDG_RUNTIME_DIR to a short, writable folder.`;
  }

  /** False when the socket file is gone. */
  async beat(): Promise<boolean> {
    if (!this.path) return false;
    const now = new Date();
    return succeeds(utimes(this.path, now, now));
  }

  /** Existing connections stay open. */
  async close(): Promise<void> {
    const { path, server } = this;
    this.path = this.server = undefined;
    // The file goes first: one that refuses connections tells others that this process is dead.
    if (path) await rm(path, { force: true }).catch(ignore("garbage collection removes a dead socket"));
    server?.close();
  }
}
