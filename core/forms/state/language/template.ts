const PLACEHOLDER = /\{\{([^{}]+)\}\}/g;

/** Fills in each `{{name}}` that has a value. What it inserts is not looked at again. */
export function render(text: string, variables: ReadonlyMap<string, string>): string {
  return text.replace(
    PLACEHOLDER,
    (written: string, name: string) => variables.get(name) ?? written,
  );
}

/** How many characters `render` would insert, found without building the text. */
export function insertedChars(text: string, variables: ReadonlyMap<string, string>): number {
  let total = 0;
  for (const [, name] of text.matchAll(PLACEHOLDER)) total += variables.get(name!)?.length ?? 0;
  return total;
}

/** Where what `render` inserts lies in its result. */
export function substitutedRanges(
  text: string,
  variables: ReadonlyMap<string, string>,
): { from: number; to: number }[] {
  let growth = 0;
  return [...text.matchAll(PLACEHOLDER)].flatMap(({ 0: written, 1: name, index }) => {
    const value = variables.get(name!);
    if (value === undefined) return [];
    const from = index + growth;
    growth += value.length - written.length;
    return [{ from, to: from + value.length }];
  });
}
