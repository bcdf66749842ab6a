/** A word that a shell reads back as exactly `text`. */
export function shellWord(text: string): string {
  return /^[\w./=:,@+-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}
