import { fileURLToPath } from "node:url";

/** The path of a file in this package. This code is two folders deep, both in src/util/ and in dist/chunks/. */
export function resolveOwnFile(path: string): string {
  return fileURLToPath(new URL(`../../${path}`, import.meta.url));
}
