/** HTML that `markup` has made. Anything else that is put into a page is text. */
export class Markup {
  constructor(readonly source: string) {}
}

type Part = string | number | Markup | Markup[];

export function markup(literals: TemplateStringsArray, ...parts: Part[]): Markup {
  return new Markup(String.raw({ raw: literals }, ...parts.map(sourceOf)));
}

function sourceOf(part: Part): string {
  if (Array.isArray(part)) return part.map(sourceOf).join("\n");
  if (part instanceof Markup) return part.source;
  if (typeof part === "number") return String(Math.round(part * 10) / 10);
  return part.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
