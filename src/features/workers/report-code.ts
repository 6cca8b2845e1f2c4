async function load() {
  const [holdings, changes, worktree, autoLand, storedOrder, assignments] = await Promise.all([
    import("./holdings.js"),
    import("./changes.js"),
    import("./worktree.js"),
    import("./auto-land.js"),
    import("./stored-order.js"),
    import("../../registry/assignments.js"),
  ]);
  return { holdings, changes, worktree, autoLand, storedOrder, assignments };
}

let loading: ReturnType<typeof load> | undefined;

/** The code that the end of a worker's turn needs. It is kept from the turn's start, because an upgrade deletes its files. */
export function loadReportCode(): ReturnType<typeof load> {
  loading ??= load().catch((error: unknown) => {
    loading = undefined;
    throw error;
  });
  return loading;
}
