export const SHORT_ID_CHARS = 6;

/** What lists show of a run's or a trace's id: its end, which is where two of them differ. */
export function shortId(id: string): string {
  return id.slice(-SHORT_ID_CHARS);
}
