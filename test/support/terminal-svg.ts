/** Draws terminals' screens, cell by cell and in their own colours, as one SVG. */
import type { IBufferCell } from "@xterm/headless";
import type { Terminal } from "./terminal.js";

const CELL = { width: 9, height: 19 };
const TITLE_BAR = 32;
const GAP = 14;
const BACKGROUND = "#0a0a0a";
const FOREGROUND = "#eeeeee";
const FAINT = "#909090";
/** Black, red, green and yellow. */
const PALETTE = [BACKGROUND, "#e06c75", "#7fd88f", "#e5c07b"];
const FONTS = "ui-monospace,SFMono-Regular,Menlo,Consolas,'DejaVu Sans Mono','Liberation Mono',monospace";

/** Line and block characters as parts of a cell (x, y, width, height): a font would leave gaps between rows. */
const SHAPES: Record<string, number[]> = {
  "┃": [1 / 3, 0, 1 / 3, 1],
  "╹": [1 / 3, 0, 1 / 3, 0.5],
  "│": [4 / 9, 0, 1 / 9, 1],
  "▀": [0, 0, 1, 0.5],
  "▄": [0, 0.5, 1, 0.5],
  "█": [0, 0, 1, 1],
};

interface Cell {
  text: string;
  ink: string;
  paper: string;
  bold: boolean;
}

const hex = (rgb: number) => `#${rgb.toString(16).padStart(6, "0")}`;
const escaped = (text: string) => text.replace(/[<>&]/g, (character) => `&#${character.charCodeAt(0)};`);

function read(cell: IBufferCell): Cell {
  const named = cell.isFgPalette() ? PALETTE[cell.getFgColor() % 8] : undefined;
  const ink = cell.isFgRGB() ? hex(cell.getFgColor()) : (named ?? (cell.isDim() ? FAINT : FOREGROUND));
  const paper = cell.isBgRGB() ? hex(cell.getBgColor()) : BACKGROUND;
  return {
    text: cell.getChars() || " ",
    ink: cell.isInverse() ? paper : ink,
    paper: cell.isInverse() ? ink : paper,
    bold: cell.isBold() !== 0,
  };
}

/** The stretches of a row whose cells have one key. Cells with no key are left out. */
function runs(cells: Cell[], toKey: (cell: Cell) => unknown) {
  const found: (Cell & { column: number; length: number })[] = [];
  cells.forEach((cell, column) => {
    if (!toKey(cell)) return;
    const last = found.at(-1);
    if (!last || toKey(cells[column - 1]) !== toKey(cell)) found.push({ ...cell, column, length: 1 });
    else Object.assign(last, { text: last.text + cell.text, length: last.length + 1 });
  });
  return found;
}

function box(column: number, row: number, columns: number, rows: number, colour: string) {
  const [x, width] = [column, columns].map((cells) => Math.round(cells * CELL.width));
  const [y, height] = [row, rows].map((cells) => Math.round(cells * CELL.height));
  return `<path d="M${x} ${y}h${width}v${height}h-${width}z" fill="${colour}"/>`;
}

function drawRow(cells: Cell[], row: number) {
  const papers = runs(cells, ({ paper }) => paper !== BACKGROUND && paper).map(({ column, length, paper }) =>
    box(column, row, length, 1, paper),
  );
  const shapes = runs(cells, ({ text, ink }) => text in SHAPES && text + ink).map(({ column, length, text, ink }) => {
    const [x, y, width, height] = SHAPES[text[0]];
    return box(column + x, row + y, length - 1 + width, height, ink);
  });
  // Each word has its own place, so the grid holds whatever the width of the reader's font.
  const words = runs(cells, ({ text, ink, bold }) => text !== " " && !(text in SHAPES) && ink + bold).map(
    ({ column, text, ink, bold }) =>
      `<text x="${column * CELL.width}" y="${row * CELL.height + 14}" fill="${ink}"${bold ? ' font-weight="bold"' : ""}>${escaped(text)}</text>`,
  );
  return [...papers, ...shapes, ...words].join("");
}

function drawWindow(title: string, { emulator }: Terminal, x: number, shownRows: number) {
  const { active } = emulator.buffer;
  const [width, height] = [emulator.cols * CELL.width, shownRows * CELL.height + TITLE_BAR];
  const rows = Array.from({ length: shownRows }, (_, row) => {
    const line = active.getLine(active.baseY + row);
    return drawRow(
      Array.from({ length: emulator.cols }, (_, column) => read(line?.getCell(column) ?? active.getNullCell())),
      row,
    );
  });
  const svg = [
    `<g transform="translate(${x} 1)">`,
    `<rect width="${width}" height="${height}" rx="8" fill="${BACKGROUND}" stroke="#484848"/>`,
    `<path d="M0 ${TITLE_BAR - 1}h${width}" stroke="#303030"/>`,
    `<text x="${width / 2}" y="21" fill="#a0a0a0" text-anchor="middle">${escaped(title)}</text>`,
    `<g transform="translate(0 ${TITLE_BAR})" shape-rendering="crispEdges">`,
    ...rows.filter(Boolean),
    "</g></g>",
  ];
  return { svg, right: x + width, height };
}

/** Draws the first `rows` rows of each terminal, under its key as a title. */
export function sideBySide(description: string, terminals: Record<string, Terminal>, rows: number) {
  const windows: ReturnType<typeof drawWindow>[] = [];
  for (const [title, terminal] of Object.entries(terminals)) {
    windows.push(drawWindow(title, terminal, (windows.at(-1)?.right ?? 1 - GAP) + GAP, rows));
  }
  const width = Math.max(...windows.map((window) => window.right)) + 1;
  const height = Math.max(...windows.map((window) => window.height)) + 2;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" height="${height}" font-family="${FONTS}" font-size="15">`,
    `<title>${escaped(description)}</title>`,
    ...windows.flatMap((window) => window.svg),
    "</svg>\n",
  ].join("\n");
}
