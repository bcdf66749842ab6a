import { type Markup, markup } from "../diagram/markup.ts";
import type { SuiteReport, TestReport } from "./suite.ts";

export function toJunit(suites: SuiteReport[]): string {
  const all = suites.flatMap(({ tests }) => tests);
  const { source } = markup`<?xml version="1.0" encoding="UTF-8"?>
<testsuites ${totalsOf(all)}>
${suites.map(suiteOf)}
</testsuites>
`;
  // XML 1.0 cannot hold these, not even escaped.
  return source.toWellFormed().replace(/[^\P{Cc}\n\t]|[\ufffe\uffff]/gu, "\ufffd");
}

function suiteOf({ location, tests, unreached }: SuiteReport): Markup {
  const note = markup`    <system-out>No test reached: ${unreached.join(", ")}</system-out>`;
  return markup`  <testsuite name="${location}" ${totalsOf(tests)}>
${[...tests.map((test) => caseOf(location, test)), ...unreached.length > 0 ? [note] : []]}
  </testsuite>`;
}

function caseOf(location: string, { name, file, durationMs, failure, states }: TestReport): Markup {
  const failed = failure === undefined
    ? ""
    : markup`<failure message="${failure}">${failure}${
      states ? `\nStates: ${states}` : ""
    }</failure>`;
  const where = markup`classname="${location}" file="${file}"`;
  return markup`    <testcase name="${name}" ${where} ${timeOf(durationMs)}>${failed}</testcase>`;
}

function totalsOf(tests: TestReport[]): Markup {
  const failures = tests.filter(({ failure }) => failure !== undefined).length;
  const durationMs = tests.reduce((sumMs, test) => sumMs + test.durationMs, 0);
  return markup`tests="${tests.length}" failures="${failures}" ${timeOf(durationMs)}`;
}

function timeOf(durationMs: number): Markup {
  return markup`time="${(durationMs / 1000).toFixed(3)}"`;
}
