import { expect } from "expect";
import * as z from "zod";
import { workflow } from "../../sdk/mod.ts";
import { createStudio } from "./studio.ts";

const withField = (field, id = "flow") => workflow({ id, inputSchema: z.object({ field }) });

Deno.test("the daemon takes and refuses the inputs that zod does", async () => {
  await using studio = await createStudio();
  const cases = [
    [z.string().regex(/^\d+\-\d+$/), "12-34", "1234"],
    [z.string().regex(/^[\w-.]+$/), "a-b.c", "a b"],
    [z.string().regex(/^\p{L}+$/u), "çay", "p{L}"],
    [z.url(), " mailto:a@example.com", "example.com"],
    [z.string().regex(/^https:/).url(), "https://example.com", "https://"],
    [z.email().describe("Who"), "a@example.com", "a@"],
    [z.emoji(), "😀", "a"],
    [z.string().max(2).trim(), "😀😀", "abc"],
    [z.iso.duration(), "P1D", "1D"],
    [z.hostname(), "example.com", "a b"],
    [z.base64(), "YQ==", "YQ="],
    [z.int().multipleOf(5).default(5), 10, 11],
    [z.string().transform((text) => text.length), "a", 1],
    [z.templateLiteral(["id-", z.int()]), "id-1", "id-a"],
    [z.record(z.url(), z.boolean()), { "https://example.com": true }, { a: true }],
  ];
  for (const [index, [field, good, bad]] of cases.entries()) {
    const flow = withField(field, `flow${index}`);
    await studio.ray.definitions.create(flow);
    const takes = (value) => studio.start(flow, { field: value }).then(() => true, (e) => e.status);
    expect([field.safeParse(good).success, field.safeParse(bad).success]).toEqual([true, false]);
    expect([good, await takes(good), await takes(bad)]).toEqual([good, true, 400]);
  }
});

Deno.test("a zod check that JSON Schema would lose is refused, with its field and cause", () => {
  const refined = z.string().refine((text) => text !== "root");
  for (
    const [field, cause] of [
      [z.string().regex(/^[a-z]+$/i), "the i flag"],
      [z.array(z.string().regex(/^a$/m)).optional(), "the m flag"],
      [z.string().regex(/^\p{L}$/), "Add the u flag"],
      [refined, ".refine()"],
      [z.object({}).superRefine(() => {}), ".refine()"],
      [z.string().trim().min(1), ".trim()"],
      [z.coerce.number(), "z.coerce"],
      [z.number().catch(0), ".catch()"],
      [z.string().pipe(z.email()), ".pipe()"],
      [z.preprocess(String, z.string()), "z.preprocess()"],
      [z.httpUrl(), "plain URL"],
      [z.url().startsWith("https:"), "plain URL"],
      [z.jwt(), "jwt"],
      [z.ipv6(), "ipv6"],
      [z.creditCard(), "credit_card"],
      [z.iban(), "iban"],
      [z.stringFormat("even", (text) => text.length % 2 === 0), "even"],
    ]
  ) {
    expect(() => withField(field)).toThrow("cannot check inputSchema.field");
    expect(() => withField(field)).toThrow(cause);
  }
  const chosen = workflow({ id: "flow", inputSchema: z.toJSONSchema(refined) });
  expect(chosen.document().body.input_schema.type).toBe("string");
});
