import { makeRoom } from "../../../util/bounded.js";

/** Remembers answers that never change. Callers that ask at the same time share the work, and a failure is not kept. */
export class Memo<T> {
  private readonly kept = new Map<string, Promise<T>>();

  constructor(private readonly most = 4096) {}

  has(key: readonly unknown[]): boolean {
    return this.kept.has(key.join("\0"));
  }

  get(key: readonly unknown[], compute: () => Promise<T>): Promise<T> {
    const id = key.join("\0");
    const known = this.kept.get(id);
    if (known) return known;
    makeRoom(this.kept, this.most);
    const answer = compute();
    this.kept.set(id, answer);
    answer.catch(() => this.kept.delete(id));
    return answer;
  }
}
