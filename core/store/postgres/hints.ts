// A query's hints are written for SQLite's planner. These rules drop them, or word them so that
// PostgreSQL's planner does the same. None changes which rows a query gives.

const RULES: [hint: RegExp, replacement: string][] = [
  // PostgreSQL has no such hints.
  [/ (INDEXED BY \w+|NOT INDEXED|OR FAIL)\b/g, ""],
  [/\bLIMIT \+/g, "LIMIT "],
  // A unary plus hides a column from the indexes, and so does this.
  [/(?<=[\s(])\+([a-z][\w.]*)/g, "coalesce($1)"],
  // With a function that gives rows, the subquery is run for each row, and never made a join.
  [/\bEXISTS \(\s*SELECT 1\b/g, "EXISTS (SELECT generate_series(1, 1)"],
  // No index serves this comparison, so the schema has them on `coalesce`. No attempt's id is 0.
  [/\battempt_id IS NOT DISTINCT FROM (:\w+)/g, "coalesce(attempt_id, 0) = coalesce($1, 0)"],
];

export function translate(sql: string): string {
  return RULES.reduce((text, [hint, replacement]) => text.replace(hint, replacement), sql);
}
