import * as z from "zod";
import { explain, RaylineError } from "../errors.ts";
import { parseOrRefuse } from "../validation.ts";

const Rate = z.number("must be a number of US dollars per million tokens").min(0);

// Strict, since a misspelt rate would silently bill at another.
const Rates = z.strictObject({
  input: Rate,
  output: Rate,
  cache_read: Rate.optional(),
  cache_write: Rate.optional(),
  cache_write_5m: Rate.optional(),
  cache_write_1h: Rate.optional(),
  reasoning: Rate.optional(),
  input_audio: Rate.optional(),
  input_image: Rate.optional(),
  output_audio: Rate.optional(),
  output_image: Rate.optional(),
});

export type Rates = z.infer<typeof Rates>;

const byLowerCaseName = <Value extends z.ZodType>(value: Value) =>
  z.record(z.string(), value)
    .transform((table) =>
      new Map(Object.entries(table).map(([name, entry]) => [name.trim().toLowerCase(), entry]))
    );

const PriceBook = z.object({
  id: z.string(),
  currency: z.literal("USD", "must be USD").default("USD"),
  models: byLowerCaseName(Rates).optional(),
  providers: byLowerCaseName(byLowerCaseName(Rates)).optional(),
  // Other keys are notes, but under these a table of rates would go unused.
  model: z.never("must be named models").optional(),
  provider: z.never("must be named providers").optional(),
}).refine((book) => book.models ?? book.providers, { path: ["models"], error: "is required" });

export type PriceBook = z.infer<typeof PriceBook>;

export function loadPriceBook(file: string): PriceBook {
  try {
    return parseOrRefuse(PriceBook, JSON.parse(new TextDecoder().decode(Deno.readFileSync(file))));
  } catch (error) {
    throw new RaylineError({
      code: "bad_config",
      message: `Cannot use the price book ${file}: ${explain(error)}`,
      hint:
        'It is JSON in UTF-8, such as {"id":"ours","models":{"my-model":{"input":1,"output":5}}}',
    });
  }
}
