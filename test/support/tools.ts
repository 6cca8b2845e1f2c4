/** A stand-in host that keeps to the contract which OpenCode shares with its forks: it loads the entry and calls tools. */
import { join } from "node:path";
import plugin from "opencode-peermesh";

interface StandInOptions {
  directory: string;
  /** The plugin's options. `storageDir` belongs in a throw-away folder. */
  options: Record<string, unknown> & { storageDir: string };
  /** What the host's `config` hook is given. */
  config?: Record<string, unknown>;
}

/** `context` goes over the tool context that the stand-in gives by default, which allows every permission. */
export async function standIn({ directory, options, config = {} }: StandInOptions) {
  const answer = (data: unknown) => Promise.resolve({ data, response: new Response() });
  const client = {
    app: { log: () => answer(true) },
    tui: { showToast: () => answer(true) },
    session: { get: ({ path }) => answer({ id: path.id, title: "A session" }) },
  };
  const hooks = await plugin.server({ client, directory, worktree: directory } as never, options);
  await hooks.config?.(config);
  // The plugin's sockets and timers keep no process alive. A real host does, also while a send waits for its outcome.
  const alive = setInterval(() => {}, 60_000);
  const text = async (name: string, args: unknown = {}, context: Record<string, unknown> = {}) => {
    const given = { sessionID: "ses_one", messageID: "msg_1", agent: "build", directory, worktree: directory };
    const abilities = { abort: new AbortController().signal, metadata() {}, async ask() {} };
    return (await hooks.tool[name].execute(args, { ...given, ...abilities, ...context })) as string;
  };
  return {
    hooks,
    directory,
    stateFile: (...parts: string[]) => join(directory, ".opencode", "state", ...parts),
    text,
    /** The result, parsed. */
    call: async (...call: Parameters<typeof text>) => JSON.parse(await text(...call)),
    close: () => hooks.dispose().finally(() => clearInterval(alive)),
  };
}
