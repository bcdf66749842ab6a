import { z } from "zod";
import type { Json } from "../../base/json.ts";
import { schemaFlaw } from "../../base/json_schema.ts";
import { Name } from "../../base/validation.ts";
import { Who } from "./who.ts";

const MAX_CHOICES = 100;

/** The fields of an ask in a definition or in a worker's result. Spread them into its schema. */
export const QuestionFields = {
  question: z.string().regex(/\S/, "must not be blank"),
  // An answer names its choice in any case, and with any space around it.
  choices: z.array(
    Name.refine((label) => label === label.trim(), "must not start or end with a space"),
  )
    .min(1).max(MAX_CHOICES)
    .refine(
      (labels) => new Set(labels.map((label) => label.toLowerCase())).size === labels.length,
      "must differ from each other by more than case",
    ).optional(),
  schema: z.custom<Json>().superRefine((schema, context) => {
    const message = schemaFlaw(schema, "schema");
    if (message) context.addIssue({ code: "custom", message: `is not a JSON Schema: ${message}` });
  }).optional(),
  who: Who.optional(),
};
