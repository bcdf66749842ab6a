// Questions for a person, and their answers.

import type { JsonSchema, StandardSchema } from "../builder/schema.ts";

export interface Question {
  /** Markdown. */
  question: string;
  /** Each is a button, and the answer must pick one. */
  choices?: readonly string[];
  /** It is drawn as a form, and the daemon refuses a `value` that does not fit it. */
  schema?: StandardSchema | JsonSchema;
  /** The names of the keys that may answer. By default, any with the `answer` scope. */
  who?: readonly string[];
  /** By default it waits for as long as it takes. */
  timeoutMs?: number;
}

/** The answer to that question. `text` is what the person wrote besides the choice, and `by` is their name. */
export type Answer<Asked = Question> =
  & { text: string; by: string }
  & ChoiceOf<Asked>
  & ValueOf<Asked>;

type ChoiceOf<Asked> = Asked extends { choices: readonly (infer Choice)[] } ? { choice: Choice }
  : "choices" extends keyof Asked ? { choice?: string }
  : unknown;

type ValueOf<Asked> = Asked extends { schema: StandardSchema<infer Value> } ? { value: Value }
  : "schema" extends keyof Asked ? { value?: unknown }
  : unknown;
