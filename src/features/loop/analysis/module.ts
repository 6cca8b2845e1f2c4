export interface Import {
  source: string;
  /** The names taken from it, as the other module spells them. */
  names: string[];
  /** The importer is ready for it to be absent. */
  optional: boolean;
}

export interface TestCase {
  name: string;
  skipped: boolean;
  /** Its code without its name and white space. */
  body: string;
}

/** What a source file says about itself, in any language. */
export interface Module {
  imports: Import[];
  exports: Set<string>;
  /** The sources whose names it passes on wholesale. */
  stars: string[];
  /** It may export names that its text does not show. */
  open: boolean;
  tests: TestCase[];
}

/** Where an import leads. Undefined stands for "outside the repository" and for "cannot tell" alike. */
export type Target =
  | { kind: "file"; path: string; opaque?: boolean }
  | { kind: "missing"; candidates: string[] }
  | { kind: "undeclared"; name: string; manifest: string }
  | undefined;

export function emptyModule(): Module {
  return { imports: [], exports: new Set(), stars: [], open: false, tests: [] };
}

export function isJs(path: string): boolean {
  return /\.(?:[cm]?[jt]s|[jt]sx)$/.test(path);
}

export function isPython(path: string): boolean {
  return /\.pyi?$/.test(path);
}

/** Samples, templates and other people's code: what they import need not exist here. */
export function isForeign(path: string): boolean {
  return /(?:^|\/)(?:node_modules|_?vendor(?:ed)?|third_party|site-packages|_*fixtures?_*|test_?data|templates?)\//.test(
    path,
  );
}
