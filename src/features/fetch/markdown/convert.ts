import { Worker } from "node:worker_threads";
import { errorText, ignore } from "../../../util/errors.js";
import { resolveOwnFile } from "../../../util/own-package.js";
import type { Conversion } from "./thread.js";

const CONVERT_SECONDS = 10;

/** Turndown blocks and can take minutes, so it runs in a thread. `scripted` says that the page's scripts have run. */
export async function toMarkdown(html: string, url: URL, scripted: boolean, signal: AbortSignal): Promise<Conversion> {
  signal.throwIfAborted();
  const entry = resolveOwnFile("dist/features/fetch/markdown/thread.js");
  const thread = new Worker(entry, { workerData: { html, url: url.href, scripted }, execArgv: [] });
  return new Promise((done, fail) => {
    let best: Conversion | undefined;
    const finish = (cause?: unknown): void => {
      clearTimeout(timer);
      signal.removeEventListener("abort", finish);
      void Promise.resolve(thread.terminate()).catch(ignore("the thread has ended already"));
      if (best) done(best);
      else fail(new Error(`${url} was fetched but cannot be converted: ${errorText(cause)}.`));
    };
    const timer = setTimeout(finish, CONVERT_SECONDS * 1000, `it took more than ${CONVERT_SECONDS} s`);
    signal.addEventListener("abort", finish);
    // An error event can arrive before messages that were posted earlier. The exit event cannot.
    thread.on("error", (error) => thread.once("exit", () => finish(error)));
    thread.on("message", (conversion: Conversion) => {
      best = conversion;
      if (conversion.isMarkdown) finish();
    });
  });
}
