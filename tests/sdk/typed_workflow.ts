// Only type-checked, never run. Each `is<T>(value)` states a type that the builder must infer.

import { z } from "zod";
import { Rayline, runLocal, type StepRetry, typed, Worker, workflow } from "../../dist/sdk.js";

declare function is<Expected>(value: Expected): void;

const weigh = workflow<{ parcel: string }>({ id: "weigh" })
  .step("scale", (_ctx, input) => ({ kg: input.parcel.length }))
  .output({ kg: "${steps.scale.output.kg}" });

const Order = z.object({ id: z.string(), lines: z.array(z.object({ sku: z.string() })) });

const order = workflow({ id: "order", inputSchema: Order })
  .step("check", (_ctx, input) => Promise.resolve({ id: input.id, at: new Date(), tags: ["a"] }))
  .step("maybe", () => 1, { when: { path: "input.id", op: "exists" } })
  .step("risky", () => 1, { onError: "continue", retry: { maxAttempts: 2 } satisfies StepRetry })
  .step("found", (): string | null => null)
  .step("use", (_ctx, found) => is<string | undefined>(found), { input: "${steps.found.output}" })
  .sleep("rest", { ms: 1 })
  .parallel("quotes", (branches) =>
    branches
      .step("air", (_ctx, _input, prior) => prior.check.output.id)
      .agent("sea", () => 2, { onError: "continue" }))
  .foreach(
    "picks",
    { over: "input.lines" },
    (body) =>
      body.step("pick", (_ctx, { line, n }) => ({ shelf: line.sku, n }), {
        input: { line: "${item}", n: "${index}" },
      }),
  )
  .loop(
    "polls",
    { maxIterations: 3 },
    (body) => body.step("poll", (_ctx, turn) => turn > 1, { input: "${iter.index}" }),
  )
  .waitFor("paid", { event: "paid", key: "k", timeoutMs: 1, payload: typed<{ usd: number }>() })
  .waitFor("rated", { event: "rated", key: "k", timeoutMs: 1, onTimeout: "continue" })
  .ask("sign", { question: "Ship?", choices: ["yes", "no"], schema: z.object({ days: z.int() }) })
  .ask("note", { question: "Anything else?" })
  .subworkflow("weight", { definition: weigh, input: { parcel: "${input.id}" } })
  .step("label", (_ctx, input) => {
    is<{ tag: string; text: string; fixed: number }>(input);
  }, { input: { tag: "${steps.check.output.tags[0]}", text: "No. ${input.id}", fixed: 1 } })
  .step("close", (_ctx, _input, prior) => {
    is<string>(prior.check.output.at);
    is<number | undefined>(prior.maybe.output);
    is<string | undefined>(prior.found.output);
    if (prior.risky.status === "succeeded") is<number>(prior.risky.output);
    is<string>(prior.quotes.air.output);
    is<number | undefined>(prior.quotes.sea.output);
    is<{ shelf: string; n: number }[]>(prior.picks.outputs);
    is<boolean[]>(prior.polls.outputs);
    is<number>(prior.paid.output.usd);
    is<"succeeded" | "failed" | "timed_out" | "skipped">(prior.rated.status);
    is<number>(prior.weight.output.kg);
    is<{ choice: "yes" | "no"; text: string; value: { days: number } }>(prior.sign.output);
    // Mistakes go here.
  });

const refund = workflow({ id: "refund", inputSchema: Order }, async (ctx, input) => {
  is<{ at: string } | null>(await ctx.step("when", () => input.id ? { at: new Date() } : null));
  const schema = z.object({ usd: z.number() });
  const answer = await ctx.ask("sign", { question: "?", choices: ["yes", "no"], schema });
  is<{ choice: "yes" | "no"; value: { usd: number } }>(answer);
  is<{ kg: number }>(await ctx.call("weight", { definition: weigh, input: { parcel: "p" } }));
  return await ctx.map("lines", input.lines, (ctx, { sku }) => ctx.step("count", () => sku.length));
});
const plain = workflow(
  { id: "plain" },
  (ctx, id: string) => ctx.call("a", { definition: refund, input: id }),
);
is<number[]>((await runLocal(plain, { input: "a", calls: { a: () => [1] } })).output);

const ray = new Rayline({ endpoint: "http://localhost:8080" });
new Worker(ray).register(order, weigh, refund, plain);
is<number>((await ray.runs.startAndWait<number>({ definitionId: order.id })).output);
is<string | undefined>((await ray.runs.get("run")).waits[0]?.prompt);
