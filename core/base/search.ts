/** Whether each word that a person typed is in one of the texts, in any case. */
export function matchesSearch(search: string, ...texts: (string | undefined)[]): boolean {
  const whole = texts.join(" ").toLowerCase();
  return search.toLowerCase().split(/\s+/).every((word) => whole.includes(word));
}
