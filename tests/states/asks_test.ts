import { expect } from "expect";
import { until } from "../support/until.ts";
import { createWorld } from "../support/world.ts";

const HOUR = 3_600_000;

const asking = (attributes = "") => ({
  "flow/START.sh": `echo '<ask next="NEXT" ${attributes}>Ship it?</ask>'`,
  "flow/NEXT.sh": `echo "$RAYMOND_ASK_ID" >> answered
    cp "$RAY_INPUT_FILE" "$RAY_OUTPUT"; echo '<result></result>'`,
  "flow/LATE.sh": 'echo "<result>late [${RAYMOND_INPUT-unset}]</result>"',
});

Deno.test("an ask outlives a restart and takes one of many answers, verbatim", async () => {
  await using world = await createWorld(asking());
  const run = await world.start("flow");
  const ask = await run.nextAsk();
  expect(ask).toMatchObject({ run_id: run.id, prompt: "Ship it?" });
  expect(ask.ask_id).toMatch(/^ask_main_\d{19}$/);

  await world.restart({ downMs: 500 * HOUR });
  expect(await run.read()).toMatchObject({ status: "asking", elapsed_seconds: 500 * 3600 });
  const answer = " <goto>LATE</goto> é\n";
  const replies = await Promise.all([1, 2, 3, 4].map(() => ask.answer(answer)));

  expect(replies.map(({ status }) => status).sort()).toEqual([200, 404, 404, 404]);
  expect((await run.ended()).result).toBe(answer);
  expect(world.folder.lines("answered")).toEqual([ask.ask_id]);
});

Deno.test("a deadline counts from the ask, and acts at start-up if it passed meanwhile", async () => {
  await using world = await createWorld(asking('timeout="1h30m" timeout_next="LATE"'));
  const run = await world.start("flow");
  const ask = await run.nextAsk();
  expect(Date.parse(ask.timeout_at) - Date.parse(ask.created_at)).toBe(1.5 * HOUR);

  await world.restart({ downMs: HOUR });
  expect((await run.nextAsk()).timeout_at).toBe(ask.timeout_at);
  await world.restart({ downMs: HOUR });

  expect((await run.ended()).result).toBe("late []");
  expect((await ask.answer("yes")).status).toBe(404);
});

Deno.test("an answer after the deadline loses, though the timer has not fired yet", async () => {
  await using world = await createWorld(asking('timeout="1h"'));
  const run = await world.start("flow");
  const ask = await run.nextAsk();
  world.clock.slip(HOUR);
  expect((await ask.answer("yes")).status).toBe(404);
  world.clock.advance(0);
  expect(await run.ended()).toMatchObject({
    status: "failed",
    result: expect.stringContaining("within 1h"),
  });
});

Deno.test("only the asking agent waits", async () => {
  await using world = await createWorld({
    ...asking(),
    "flow/1_WORK.sh": "until [ -e go ]; do sleep 0.01; done; echo '<goto>2_WORK</goto>'",
    "flow/2_WORK.sh": "touch worked; echo '<result></result>'",
    "flow/START.sh": `echo '<fork next="ASK">1_WORK</fork>'`,
    "flow/ASK.sh": asking()["flow/START.sh"],
  });
  const run = await world.start("flow");
  await run.nextAsk();
  world.folder.write({ go: "" });
  await until(() => world.folder.has("worked"));
  expect((await run.read()).status).toBe("asking");
});

Deno.test("a cancel withdraws the run's asks", async () => {
  await using world = await createWorld(asking('timeout="1h" timeout_next="LATE"'));
  const run = await world.start("flow");
  const ask = await run.nextAsk();
  await run.cancel();
  await world.restart({ downMs: 2 * HOUR });
  expect([await run.asks(), (await ask.answer("yes")).status]).toEqual([[], 404]);
  expect((await run.read()).status).toBe("cancelled");
});

Deno.test("one run's ask cannot be answered through another", async () => {
  await using world = await createWorld(asking());
  const [one, other] = [await world.start("flow"), await world.start("flow")];
  const { ask_id } = await one.nextAsk();
  await other.nextAsk();
  expect((await world.post(`${other.path}/asks/${ask_id}`, {})).status).toBe(404);
  expect((await one.asks()).length).toBe(1);
});
