// Numbers are typed into text fields. A number field drops what it cannot read, so that "0,50"
// becomes 50, and an invalid one that is folded away blocks its form silently.

/** What is wrong with one field of a form. `field` is its name in the request. */
export class InvalidFieldError extends Error {
  constructor(readonly field: string, advice: string) {
    super(advice);
  }
}

export function parseAmount(field: string, text: string): number | undefined {
  const advice = "Type an amount above 0, with a point before the cents, such as 0.50.";
  return parse(field, text, /^(\d{1,15}|\d{0,15}\.\d{1,15})$/, advice);
}

export function parseCount(field: string, text: string): number | undefined {
  return parse(field, text, /^\d{1,9}$/, "Type a whole number above 0.");
}

function parse(field: string, text: string, pattern: RegExp, advice: string): number | undefined {
  const typed = text.trim();
  if (typed === "") return undefined;
  if (pattern.test(typed) && Number(typed) > 0) return Number(typed);
  throw new InvalidFieldError(field, advice);
}
