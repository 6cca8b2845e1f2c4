/** Answers the hook of release 0.1.0, which another copy of the package may still run. */
import type { Link } from "../../../transport/link.js";
import { isCodexDaemon } from "../agent-process.js";
import type { Cli } from "./event.js";
import { type HookAnswer, measureRoom } from "./output.js";
import { OFFER, offerRequest, WRITTEN } from "./protocol.js";
import type { Turns } from "./turns.js";

type Call = (args: unknown, link: Link) => Promise<unknown>;

/** That hook names neither its session nor a subagent of Gemini's. Where either matters, the mail waits. */
export function answerEarlierHooks(pid: number, getCli: () => Cli | undefined, getTurns: () => Turns | undefined) {
  const offers = new WeakMap<Link, HookAnswer>();
  const settle = async (link: Link, wasWritten: boolean): Promise<void> => {
    const answer = offers.get(link);
    offers.delete(link);
    await answer?.settle?.(wasWritten);
  };
  const offer: Call = async (args, link) => {
    const [request, cli, turns] = [offerRequest.parse(args), getCli(), getTurns()];
    const { moment, bytes } = request;
    if (!turns || (cli === "gemini" && moment === "step") || (cli === "codex" && (await isCodexDaemon(pid)))) return "";
    const gone = new AbortController();
    link.watch(undefined, () => gone.abort());
    const answer = await turns.offer(request, { ...(cli && measureRoom({ cli, moment })), bytes }, gone.signal);
    offers.set(link, answer);
    link.watch(undefined, () => void settle(link, false));
    return answer.text;
  };
  return new Map<string, Call>([
    [OFFER, offer],
    [WRITTEN, (_, link) => settle(link, true)],
  ]);
}
