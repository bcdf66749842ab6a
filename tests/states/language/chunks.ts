import * as fc from "fast-check";

/** A text made of `fragments`, cut at random places, even within a surrogate pair. */
export function chunkedText(fragments: string[]) {
  const text = fc.array(fc.constantFrom(...fragments), { maxLength: 40, size: "max" });
  return fc.tuple(text, fc.array(fc.integer({ min: 1, max: 30 }), { minLength: 1 }))
    .map(([parts, sizes]) => {
      const whole = parts.join("");
      const chunks: string[] = [];
      for (let at = 0; at < whole.length; at += chunks.at(-1)!.length) {
        chunks.push(whole.slice(at, at + sizes[chunks.length % sizes.length]!));
      }
      return chunks;
    });
}
