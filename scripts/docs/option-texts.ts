/** What editors and the manual say about each option. It is kept out of src/, so that no start pays for it. */

export interface OptionText {
  meaning: string;
  /** The default in words, for an option that has no fixed one. */
  fallback?: string;
}

export const OPTION_TEXTS: Record<string, OptionText> = {
  name: { meaning: "The name that other peers send to.", fallback: "the folder's name and a suffix" },
  inboundPolicy: {
    meaning: "What happens to incoming messages. `auto` accepts those from the same project and holds the rest.",
  },
  peerPermissions: {
    meaning: "The answer to permission prompts in a turn that a peer's message started. `ask` leaves them to you.",
  },
  toolsets: { meaning: "The groups of tools that the model gets." },
  storageDir: {
    meaning: "The storage folder. Peers on one machine must share it to see each other.",
    fallback: "`$XDG_DATA_HOME/peermesh`, else `~/.local/share/peermesh`",
  },
  heartbeatMs: { meaning: "How often a process shows that it is alive." },
  staleMs: { meaning: "After this long without a heartbeat, a process is listed only if it answers a ping." },
  sweepMs: { meaning: "How often unconfirmed messages are sent again." },
  maxQueue: { meaning: "How many messages may wait in an inbox, or in an outbox for one peer." },
  maxHeld: { meaning: "How many messages an inbox may hold for your approval." },
  heldExpiryMs: { meaning: "How long a held message waits for your approval." },
  offlineExpiryMs: { meaning: "How long a message waits for an offline session." },
  maxMessageBytes: { meaning: "The largest message. Sender and recipient each apply their own limit." },
  sendRatePerMin: { meaning: "Messages per minute to one peer." },
  recvRatePerMin: { meaning: "Messages per minute from one peer, counted by when they were sent." },
  maxHops: { meaning: "The longest chain of messages without a prompt from a person." },
  worktreeSetup: { meaning: "A shell command, such as `npm ci`, that prepares a worktree for a worker or a check." },
  landCheck: {
    meaning: 'The shell command that must pass before work lands. `""` checks nothing.',
    fallback: "the project's test command",
  },
  landTimeoutMs: { meaning: "How long the check before a landing may run." },
  notify: { meaning: "Whether a terminal notifies you when a peer in its project needs you." },
  stallMs: { meaning: "A worker has stalled after this long with no model output and no running tool." },
  workerBudget: { meaning: "A worker that passes one of these limits is stopped." },
  "workerBudget.tokens": { meaning: "The limit in tokens." },
  "workerBudget.cost": { meaning: "The limit in dollars." },
  nats: { meaning: "Connects to other machines through a NATS server." },
  "nats.url": { meaning: "The server, such as `tls://user:password@host:4222`." },
  "nats.credsFile": { meaning: "The path of a NATS credentials file." },
  "nats.machine": { meaning: "This machine's name: up to 32 letters, digits and dashes.", fallback: "the host name" },
  "nats.trust": { meaning: "The machines whose messages are not held for your approval." },
};
