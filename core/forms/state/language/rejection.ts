/** Why an output gives no transition. Thrown only within `readMove`, which returns it as data. */
export class Rejection extends Error {
  readonly kind: "bad_output" | "refused";

  constructor(kind: Rejection["kind"], problem: string) {
    super(problem);
    this.kind = kind;
  }
}

/** A mistake that the model may correct after a reminder. */
export function badOutput(cause: string, fix: string): Rejection {
  return new Rejection("bad_output", `${cause}. ${fix}`);
}

/** A mistake that pauses the agent. */
export function refusal(cause: string, fix: string): Rejection {
  return new Rejection("refused", `${cause}. ${fix}`);
}
