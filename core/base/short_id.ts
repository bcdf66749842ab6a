import { RaylineError } from "./errors.ts";

export const SHORT_ID_CHARS = 6;

/** What lists show of a run's or a trace's id: its end, which is where two of them differ. */
export function shortId(id: string): string {
  return id.slice(-SHORT_ID_CHARS);
}

/** `ids` are those of the runs whose short id is `given`. With none, it is taken as a whole id. */
export function onlyMatch(given: string, ids: string[]): string {
  if (ids.length <= 1) return ids[0] ?? given;
  throw new RaylineError({
    code: "bad_parameter",
    message: `Several runs' ids end in ${given}: ${ids.join(", ")}`,
    hint: "Give the whole id",
  });
}
