/** Tool calls whose callers want to know whether the host has stored the result. */
export class OpenCalls {
  private readonly bySession = new Map<string, Map<string, (kept: boolean) => void>>();

  /** A host that gives calls no id cannot tell, and is taken to keep what it is given. */
  kept(sessionId: string, callId: string | undefined, signal: AbortSignal | undefined): Promise<boolean> {
    if (callId === undefined || signal?.aborted) return Promise.resolve(!signal?.aborted);
    const calls = this.bySession.get(sessionId) ?? new Map<string, (kept: boolean) => void>();
    this.bySession.set(sessionId, calls);
    return new Promise((resolve) => calls.set(callId, resolve));
  }

  finished(sessionId: string, callId: string, kept: boolean): void {
    this.bySession.get(sessionId)?.get(callId)?.(kept);
  }

  turnEnded(sessionId: string): void {
    for (const resolve of this.bySession.get(sessionId)?.values() ?? []) resolve(false);
    this.bySession.delete(sessionId);
  }
}
