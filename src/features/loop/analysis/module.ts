export interface Import {
  source: string;
  /** The names taken from it, as the other module spells them. */
  names: string[];
  /** The importing code handles its absence, for example with `try`. */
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
  /** The sources that it re-exports in full, as with `export * from`. */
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

export function createModule(): Module {
  return { imports: [], exports: new Set(), stars: [], open: false, tests: [] };
}
