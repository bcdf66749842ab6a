import { expect } from "expect";
import * as fc from "fast-check";
import { MAX_PAYLOAD_BYTES } from "../../../core/base/limits.ts";
import { PrintScanner } from "../../../core/base/tags/print_scanner.ts";
import { chunkedText } from "./chunks.ts";

Deno.test("a print is given with the chunk that completes it", () => {
  const scanner = new PrintScanner();
  expect(scanner.push("<print a='1'>no</print><pr")).toEqual([]);
  expect(scanner.push("int> tea\n</print")).toEqual([]);
  expect(scanner.push("><print></print><print>open")).toEqual([" tea\n", ""]);
});

Deno.test("any chunking gives the same prints", () => {
  const property = fc.property(
    chunkedText(["<print>", "</print>", "</pr", "<", "é😀"]),
    (chunks) => {
      const scanner = new PrintScanner();
      const expected = [...chunks.join("").matchAll(/<print>(.*?)<\/print>/g)].map(([, text]) =>
        text
      );
      expect(chunks.flatMap((chunk) => scanner.push(chunk))).toEqual(expected);
    },
  );
  fc.assert(property, { seed: 12, numRuns: 500 });
});

Deno.test("a print past the limit gives way to a note, and later ones are shown", () => {
  const scanner = new PrintScanner();
  const full = "x".repeat(MAX_PAYLOAD_BYTES);
  expect(scanner.push(`<print>${full}</print>`)[0] === full).toBe(true);
  for (const excess of [".", full]) {
    expect(scanner.push(`<print>${full}${excess}</print><print>next</print>`))
      .toEqual([expect.stringContaining("left out"), "next"]);
  }
});
