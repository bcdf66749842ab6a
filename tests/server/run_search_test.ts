import { expect } from "expect";
import { createStepsWorld, task } from "../support/steps.ts";

Deno.test("runs are found by their words and short ids, in the list's order", async () => {
  await using world = await createStepsWorld();
  const { steps } = world;
  await steps.define("order", [task("pack")]);
  await steps.define("mail", [task("send")]);
  const runs = await Promise.all(
    Array.from({ length: 330 }, (_, n) => steps.start("order", { input: n % 3 ? n : "third" })),
  );
  await Promise.all(runs.filter((_, n) => n % 2).map((run) => run.cancel()));
  const mail = await steps.start("mail", {
    input: { to: 'Éditeur "100%"', note: "退款申请" },
    idempotency_key: "ticket-9",
    correlation: { user_id: "shopper" },
  });
  await (await steps.lease({ run_id: mail.id })).fail("fatal", { message: "Mailbox full" });
  await steps.start("mail", { input: "huge ".repeat(4000) });

  async function found(query) {
    const listed = [];
    for (let cursor = ""; cursor !== undefined;) {
      const { body } = await steps.get(`/runs?${new URLSearchParams({ ...query, cursor })}`);
      listed.push(...body.runs);
      cursor = body.page.next_cursor;
    }
    return listed;
  }
  const shortId = mail.id.slice(-6);
  for (
    const q of ["ÉDIT", '"100%"', "退款", "ticket-9 shopper", "mailbox FULL", mail.id, shortId]
  ) {
    expect([q, await found({ q })]).toMatchObject([q, [{ run_id: mail.id }]]);
  }
  expect(await found({ short_id: shortId })).toMatchObject([{ run_id: mail.id }]);
  for (
    const query of [{ q: "huge" }, { q: "default" }, { q: "shopper third" }, {
      short_id: shortId,
      project: "other",
    }]
  ) {
    expect(await found(query)).toEqual([]);
  }
  for (const filter of [{}, { status: "cancelled" }, { definition_id: "order" }]) {
    const thirds = (await found(filter)).filter(({ input }) => input === "third");
    expect(thirds.length).toBeGreaterThan(50);
    expect(await found({ ...filter, q: "third", limit: 40 })).toEqual(thirds);
    expect(await found({ ...filter, q: "run_", limit: 500 })).toEqual(await found(filter));
  }
});
