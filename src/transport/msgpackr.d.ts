/** The package ships no types for this build. These are the parts that we use. */
declare module "msgpackr/index-no-eval" {
  export class Packr {
    constructor(options: { useRecords: false; variableMapSize: boolean; skipValues: unknown[]; copyBuffers: boolean });
    pack(value: unknown): Buffer;
    unpack(bytes: Uint8Array): unknown;
  }
  export function addExtension<T>(extension: {
    Class: new (text: string) => T;
    type: number;
    pack(value: T): Uint8Array;
    unpack(bytes: Uint8Array): unknown;
  }): void;
}
