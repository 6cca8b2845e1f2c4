const object = { type: "object" } as const;

/** What the two entries say to each other through the host. Calling a method also loads an evicted directory again. */
export const RPC = {
  id: "peermesh",
  /** `address` gives `{ address? }`: where a terminal connects. */
  methods: { address: { input: object, output: object } },
  /** `notice` is a command's result with the `sessionID` that it was typed in, or a fault as `{ text }`. */
  events: { notice: { schema: object } },
} as const;
