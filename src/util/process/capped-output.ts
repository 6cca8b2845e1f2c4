/** The start and the end of a stream, in at most `limit` bytes however much is added. */
export class CappedOutput {
  readonly #half: number;
  #head: Buffer = Buffer.alloc(0);
  #tail: Buffer = Buffer.alloc(0);
  #total = 0;

  constructor(limit: number) {
    this.#half = Math.ceil(limit / 2);
  }

  add(chunk: Buffer): void {
    this.#total += chunk.length;
    const room = this.#half - this.#head.length;
    if (room > 0) this.#head = Buffer.concat([this.#head, chunk.subarray(0, room)]);
    this.#tail = Buffer.concat([this.#tail, chunk.subarray(room)]).subarray(-this.#half);
  }

  /** Marks where the output was cut, without splitting a character. Bytes that are not UTF-8 become U+FFFD. */
  text(): string {
    if (this.#total <= 2 * this.#half) return Buffer.concat([this.#head, this.#tail]).toString();
    const head = new TextDecoder().decode(this.#head, { stream: true });
    const tail = this.#tail.toString().replace(/^\ufffd{1,3}/, "");
    return `${head}\n[… cut: the output had ${this.#total} bytes and the limit is ${2 * this.#half} …]\n${tail}`;
  }
}
