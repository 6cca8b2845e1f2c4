import type { JSONVisitor } from "jsonc-parser";

export type Fields = Record<string, unknown>;

export function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export const MAX_DEPTH = 64;

/** Limits nesting, because merging and printing recurse and indentation grows with the square of the depth. */
export function isShallow(value: unknown, levels = MAX_DEPTH): boolean {
  if (typeof value !== "object" || value === null) return true;
  return levels > 0 && Object.values(value).every((item) => isShallow(item, levels - 1));
}

export function without(fields: Fields, ...keys: string[]): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([key]) => !keys.includes(key)));
}

/** Like `JSON.parse`, but the error names the line and column. */
export async function parseJson(text: string, path: string): Promise<unknown> {
  try {
    return JSON.parse(text);
  } catch (cause) {
    const { visit, printParseErrorCode } = await import("jsonc-parser");
    const faults: string[] = [];
    const onError: JSONVisitor["onError"] = (code, _offset, _length, line, column) => {
      const fault = printParseErrorCode(code).replace(/\B[A-Z]/g, " $&");
      faults.push(`, line ${line + 1}, column ${column + 1}: ${fault.toLowerCase()}`);
    };
    visit(text, { onError }, { disallowComments: true });
    throw new Error(`${path} is not valid JSON${faults[0] ?? ""}. Fix or move it; it was left as it is.`, { cause });
  }
}

export function createShapeError(path: string, expected: string): Error {
  return new Error(`${path} must hold ${expected}. Fix or move it; it was left as it is.`);
}
