import type { ServerContext } from "@modelcontextprotocol/server";
import { ignore } from "../../util/errors.js";

/** Well under the time that clients give a silent call, which is often a minute. */
const REPEAT_MS = 5000;

/** Tells a client that asked for progress that its call is still running, so that it need not time out. */
export function reportProgress({ _meta, notify, signal }: ServerContext["mcpReq"], tool: string) {
  const progressToken = _meta?.progressToken;
  let message = `${tool} is still running`;
  let progress = 0;
  const send = (): void => {
    if (progressToken === undefined || signal.aborted) return;
    notify({ method: "notifications/progress", params: { progressToken, progress: ++progress, message } }).catch(
      ignore("it fails only if the client has gone, which aborts the call"),
    );
  };
  const timer = setInterval(send, REPEAT_MS).unref();
  return {
    /** Sends this text now, and repeats it from here on. */
    show(text: string): void {
      message = text;
      send();
    },
    /** Call it before the result is sent. */
    stop: () => clearInterval(timer),
  };
}
