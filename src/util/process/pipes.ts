import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { createInterface } from "node:readline";
import type { Readable, Writable } from "node:stream";
import { errorText } from "../errors.js";
import { getHelperOptions } from "./watchdog.js";

/** Makes three pipes, prints the pid of the process that holds them as 4, 5 and 6, and waits for its input to close. */
const MAKE_PIPES = `exec 3<&0
: | { exec 4<&0; : | { exec 5<&0; : | { exec 6<&0; read -r pid rest </proc/self/stat && echo $pid && read -r rest <&3; }; }; }`;

export interface Streams {
  stdin: Writable | null;
  stdout: Readable | null;
  stderr: Readable | null;
}

export interface Pipes {
  /** The program's ends, for `spawn`. */
  stdio: (number | "ignore")[];
  /** Our ends. */
  streams: Streams;
  /** Call it once the program has its ends, or has failed to start. */
  closeCopies(): Promise<unknown>;
}

async function awaitStart(child: ChildProcess): Promise<ChildProcess> {
  if (child.pid === undefined) throw (await once(child, "error"))[0];
  child.unref();
  return child;
}

async function readFirstLine(stream: Readable | null): Promise<string> {
  if (stream) for await (const line of createInterface(stream)) return line;
  throw new Error("/proc is not mounted");
}

/**
 * Real pipes for a program on Linux. `spawn` gives it sockets, which Linux cannot open as /dev/stderr or /dev/fd/N.
 * Node has no call that makes a pipe, so a shell makes them and we open both ends of each through /proc.
 * A `cat` copies between each pipe and us, and exits when either side closes.
 */
export async function openPipes(takesInput: boolean): Promise<Pipes> {
  const copies: FileHandle[] = [];
  const closeCopies = () => Promise.allSettled(copies.map((copy) => copy.close()));
  const streams: Streams = { stdin: null, stdout: null, stderr: null };
  const cat = (input: number | "pipe", output: number | "pipe") =>
    awaitStart(spawn("cat", [], { ...getHelperOptions(), stdio: [input, output, "ignore"] }));
  const maker = spawn("/bin/sh", ["-c", MAKE_PIPES], { ...getHelperOptions(), stdio: ["pipe", "pipe", "ignore"] });
  try {
    const pid = await readFirstLine((await awaitStart(maker)).stdout);
    const openEnd = async (fd: number, mode: number): Promise<number> => {
      const copy = await open(`/proc/${pid}/fd/${fd}`, mode);
      copies.push(copy);
      return copy.fd;
    };
    const { O_RDONLY, O_WRONLY } = constants;
    const input = takesInput ? await openEnd(4, O_RDONLY) : "ignore";
    const stdio: Pipes["stdio"] = [input, await openEnd(5, O_WRONLY), await openEnd(6, O_WRONLY)];
    streams.stdout = (await cat(await openEnd(5, O_RDONLY), "pipe")).stdout;
    streams.stderr = (await cat(await openEnd(6, O_RDONLY), "pipe")).stdout;
    if (takesInput) streams.stdin = (await cat("pipe", await openEnd(4, O_WRONLY))).stdin;
    return { stdio, streams, closeCopies };
  } catch (error) {
    await closeCopies();
    throw new Error(`its pipes cannot be made with /bin/sh and cat (${errorText(error)})`);
  } finally {
    maker.stdin?.destroy();
  }
}
