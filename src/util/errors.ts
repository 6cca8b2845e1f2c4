/** The system's code for a failure, such as `ENOENT`. */
export function errorCode(error: unknown): string | undefined {
  if (typeof error !== "object" || error === null || !("code" in error)) return undefined;
  return typeof error.code === "string" ? error.code : undefined;
}

export function errorText(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Resolves to undefined when `work` fails with one of `codes`. Any other failure is thrown. */
export async function tolerate<T>(work: Promise<T>, ...codes: string[]): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if (codes.includes(errorCode(error) ?? "")) return undefined;
    throw error;
  }
}

/** Whether `work` resolves. Never rejects. */
export function succeeds(work: Promise<unknown>): Promise<boolean> {
  return work.then(() => true).catch(() => false);
}

const NO_ROOM: Record<string, string> = { ENOSPC: "is full", EDQUOT: "has reached your quota" };

/** A `catch` handler for a write in `folder`. The system's error for a full disk names no path and no fix. */
export function explainFullDisk(folder: string): (cause: unknown) => never {
  return (cause) => {
    const code = errorCode(cause) ?? "";
    if (!NO_ROOM[code]) throw cause;
    const message = `the disk that holds ${folder} ${NO_ROOM[code]} (${code}). Make room on it and try again.`;
    throw Object.assign(new Error(message, { cause }), { code });
  };
}

/** The build adds this `catch` handler to each lazy import. An upgrade deletes the files of the code that still runs. */
export function explainMissingCode(cause: unknown): never {
  if (!/Cannot find module|ENOENT/.test(String(cause))) throw cause;
  throw new Error("peermesh was upgraded or rebuilt while this program ran. Restart the program.", { cause });
}

/** A handler for a failure that may be dropped. The reason is for the reader: it says why that is safe. */
export function ignore(_reason: string): () => undefined {
  return () => undefined;
}
