import * as fc from "fast-check";

/** Takes arbitraries and then a check. The seed is fixed, so a failure comes back on every run. */
export function holds(...parts) {
  fc.assert(fc.property(...parts), { seed: 11, numRuns: 500 });
}

export function textOf(...fragments) {
  return fc.array(fc.constantFrom(...fragments), { maxLength: 12 }).map((parts) => parts.join(""));
}
