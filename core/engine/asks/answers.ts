// What a person sends to an ask, and what the workflow gets of it.

import { z } from "zod";
import { RaylineError } from "../../base/errors.ts";
import { type Json, textOf } from "../../base/json.ts";
import { valueMisfits } from "../../base/json_schema.ts";
import type { StoredAsk } from "./asks.ts";
import { answerText, findChoice, pickChoice } from "./choices.ts";

/** Enough for a form to mark every field that is wrong. */
const MAX_MISFITS = 100;

export interface SentAnswer {
  choice?: string;
  /** With no `choice`, it opens with one if the ask has any. */
  response?: string;
  value?: Json;
}

/** `text` is what the person wrote besides the choice. */
export const Answer = z.object({
  choice: z.string().optional(),
  text: z.string(),
  value: z.custom<Json>().optional(),
  by: z.string().optional(),
});
export type Answer = z.infer<typeof Answer>;

/** The output of the ask's attempt. Throws if the ask does not take this answer. */
export function answerOutput(ask: StoredAsk, sent: SentAnswer, by?: string): Json {
  const { choice, text } = sent.choice === undefined
    ? splitResponse(ask, sent.response ?? "")
    : { choice: findChoice(ask, sent.choice), text: sent.response ?? "" };
  checkValue(ask, sent.value);
  return ask.output === "fields" ? { choice, text, value: sent.value, by } : answerText(ask, sent);
}

/** Reads such an output back. */
export function answerIn(ask: StoredAsk, output: Json): Answer {
  if (ask.output === "fields") return Answer.parse(output);
  const text = textOf(output);
  const picked = pickChoice(ask.choices ?? [], text);
  return { choice: picked?.label, text: picked?.comment ?? text };
}

function splitResponse({ choices }: StoredAsk, response: string): Answer {
  if (!choices) return { text: response };
  const picked = pickChoice(choices, response);
  if (picked) return { choice: picked.label, text: picked.comment };
  const labels = choices.map(({ label }) => label);
  throw new RaylineError({
    code: "bad_request",
    message: `The answer must start with one of: ${labels.join(", ")}`,
    hint: "A comment may follow it",
    details: { constraint: "choice", choices: labels },
  });
}

function checkValue({ schema }: StoredAsk, value: Json | undefined): void {
  if (schema === undefined && value === undefined) return;
  const misfits = schema === undefined
    ? [{ pointer: "", message: "This ask has no schema, so it takes no value" }]
    : value === undefined
    ? [{ pointer: "", message: "value is required, since this ask has a schema" }]
    : valueMisfits(schema, value, "value", MAX_MISFITS);
  if (misfits.length === 0) return;
  throw new RaylineError({
    code: "bad_request",
    message: misfits.slice(0, 5).map(({ message }) => message).join("; "),
    details: { constraint: "schema", field: "value", misfits },
  });
}
