import { formatActivity, type Row } from "../../api/rows.js";

export function describeActivity(row: Row, now: number): string {
  const held = row.held > 0 && !row.needs.some(({ kind }) => kind === "held mail") && `${row.held} held`;
  return [held, row.queued > 0 && `${row.queued} queued`, formatActivity(row, now)].filter(Boolean).join("; ");
}
