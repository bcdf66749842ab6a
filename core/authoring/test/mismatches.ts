import { noteAt, type Position, quote } from "../../forms/state/scopes/problems.ts";
import type { Run } from "../../store/runs.ts";
import type { Expectation, SourceText } from "./test_case.ts";

/** The workflow and its test disagree. Only their author knows which of them to fix. */
export function mismatch(at: Position, cause: string): Error {
  return new Error(noteAt(at, cause));
}

export function checkContains(what: string, text: string, expected: SourceText | undefined): void {
  if (!expected || text.includes(expected.text.trim())) return;
  const cause = `expected ${what} to contain ${quote(expected.text.trim())}, got ${quote(text)}`;
  throw mismatch(expected.at, cause);
}

export function checkEnding(
  expect: Expectation,
  { status, error = "" }: Run,
  result: string,
): void {
  const { at, failure } = expect;
  if (status !== "succeeded") {
    if (!failure) throw mismatch(at, `expected the run to complete, but it failed: ${error}`);
    return checkContains("the failure", error, failure);
  }
  if (failure) {
    throw mismatch(failure.at, `expected the run to fail, but it gave ${quote(result)}`);
  }
}

/** A run hides a failed clean-up behind its own status, so a test must not. */
export function checkCleanup({ at, cleanupFailure }: Expectation, run: Run): void {
  const { cleanupStatus, cleanupError = "" } = run;
  if (cleanupStatus !== "failed") {
    if (!cleanupFailure) return;
    throw mismatch(cleanupFailure.at, "expected the clean-up to fail, but it did not");
  }
  if (!cleanupFailure) throw mismatch(at, `the clean-up failed: ${cleanupError}`);
  checkContains("the clean-up's failure", cleanupError, cleanupFailure);
}

/** A YAML block ends in a newline that nobody means, so white space at the ends does not count. */
export function checkResult({ result, resultContains }: Expectation, actual: string): void {
  checkContains("the result", actual, resultContains);
  const [wanted, got] = [result?.text.trim() ?? "", actual.trim()];
  if (!result || wanted === got) return;
  // A long text is cut when it is quoted, so both are shown from near their first difference.
  let same = 0;
  while (wanted[same] === got[same]) same++;
  const shown = (text: string) => quote(same > 100 ? `…${text.slice(same - 40)}` : text);
  throw mismatch(result.at, `expected the result ${shown(wanted)}, got ${shown(got)}`);
}
