/** Follows the file in which a CLI records its conversation, one JSON value a line. */
import { createReadStream } from "node:fs";
import { decodeJson } from "../../api/tool.js";
import { Serial } from "../../util/async.js";

const NEWLINE = 10;

export class SessionFile {
  /** The end of the last whole line that was read. */
  private offset = 0;
  private readonly reads = new Serial();

  constructor(private readonly onLine: (line: unknown) => void) {}

  /** Passes on the lines that were added since the last call. */
  readOn(path: string): Promise<void> {
    return this.reads.run(async () => {
      let open = Buffer.alloc(0);
      for await (const chunk of createReadStream(path, { start: this.offset })) {
        open = Buffer.concat([open, chunk]);
        const end = open.lastIndexOf(NEWLINE) + 1;
        for (const line of open.toString("utf8", 0, end).split("\n")) if (line) this.onLine(decodeJson(line));
        this.offset += end;
        open = open.subarray(end);
      }
    });
  }
}
