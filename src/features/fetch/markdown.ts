import { Worker } from "node:worker_threads";
import { errorText } from "../../util/errors.js";

const CONVERT_SECONDS = 10;

export interface Conversion {
  text: string;
  /** False for the bare text of a page that was too large or too deeply nested to convert. */
  isMarkdown: boolean;
}

/** Turndown is synchronous and can take minutes, so it gets a thread that can be ended. `scripted`: scripts have run. */
export async function toMarkdown(html: string, url: URL, scripted: boolean, signal: AbortSignal): Promise<Conversion> {
  signal.throwIfAborted();
  const entry = new URL("./markdown-thread.js", import.meta.url);
  const thread = new Worker(entry, { workerData: { html, url: url.href, scripted }, execArgv: [] });
  return new Promise((done, fail) => {
    let best: Conversion | undefined;
    const finish = (cause?: unknown): void => {
      clearTimeout(timer);
      signal.removeEventListener("abort", finish);
      void Promise.resolve(thread.terminate()).catch(() => {});
      if (best) done(best);
      else fail(new Error(`${url} was fetched but cannot be converted: ${errorText(cause)}.`));
    };
    const timer = setTimeout(finish, CONVERT_SECONDS * 1000, `it took more than ${CONVERT_SECONDS} s`);
    signal.addEventListener("abort", finish);
    // A thread's error can overtake the messages that it posted before, and its exit cannot.
    thread.on("error", (error) => thread.once("exit", () => finish(error)));
    thread.on("message", (conversion: Conversion) => {
      best = conversion;
      if (conversion.isMarkdown) finish();
    });
  });
}
