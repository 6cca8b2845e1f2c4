/** Pieces of Markdown that the generated pages share. */
import type { z } from "zod";

export type Schema = z.core.JSONSchema.JSONSchema;

export const code = (text: unknown): string => `\`${text}\``;

/** Keeps a text that was not written as Markdown from being read as HTML or as emphasis. */
export const plain = (text = ""): string => text.replace(/[<*]/g, "\\$&");

export function table(head: string[], rows: string[][]): string {
  const formatRow = (cells: string[]) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [head, head.map(() => "-"), ...rows].map(formatRow).join("\n");
}

/** zod gives every integer these bounds. They are left out, as no user meets them. */
const isLimit = (bound?: number): boolean => bound !== undefined && Math.abs(bound) < Number.MAX_SAFE_INTEGER;

function describeRange(least?: number, most?: number): string {
  if (isLimit(least) && isLimit(most)) return `${least}–${most}`;
  return isLimit(least) ? `≥${least}` : isLimit(most) ? `≤${most}` : "";
}

/** The type with its limits, such as "integer 1–100", or the allowed values. */
export function describeType(schema: Schema): string {
  if (schema.anyOf) return [...new Set(schema.anyOf.map(describeType))].join(" or ");
  const words = schema.enum ?? ("const" in schema ? [schema.const] : undefined);
  if (words) return words.map(code).join(", ");
  const { type = "any", items, minimum, exclusiveMinimum, maximum, minLength, maxLength, minItems, maxItems } = schema;
  const length = describeRange(minLength ?? minItems, maxLength ?? maxItems);
  const item = items && describeType(items as Schema);
  return [
    item ? (item.includes(" ") ? `list of ${item}` : `${item}[]`) : type,
    exclusiveMinimum === undefined ? describeRange(minimum, maximum) : `>${exclusiveMinimum}`,
    exclusiveMinimum !== undefined && describeRange(undefined, maximum),
    length && `(length ${length})`,
    schema.pattern && `matching ${code(schema.pattern)}`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** Each field of an object, and after it the fields of what it holds, as "nats.url" or "todos[].id". */
export function listFields(parent: Schema, prefix = ""): { path: string; schema: Schema; isRequired: boolean }[] {
  if (parent.anyOf) return parent.anyOf.flatMap((one) => listFields(one, prefix));
  if (parent.items) return listFields(parent.items as Schema, `${prefix}[]`);
  return Object.entries((parent.properties ?? {}) as Record<string, Schema>).flatMap(([name, schema]) => {
    const path = prefix ? `${prefix}.${name}` : name;
    return [{ path, schema, isRequired: parent.required?.includes(name) ?? false }, ...listFields(schema, path)];
  });
}
