import { once } from "node:events";
import { expect } from "expect";
import { until } from "../support/until.ts";
import { createWorld } from "../support/world.ts";

function worldWhoseTurnIs(play) {
  const runTurn = (slot, turn, observe) => (slot.release(), play(turn, observe));
  return createWorld({ "flow/START.md": "Work" }, { backends: { claude: { runTurn } } });
}

Deno.test("each tool's result is journalled with its call, in whatever order they end", async () => {
  await using world = await worldWhoseTurnIs(async (_turn, observe) => {
    await observe({ kind: "tool_call", id: "a", name: "Bash", detail: "make" });
    world.clock.advance(5);
    await observe({ kind: "tool_call", id: "b", name: "Read", detail: "log" });
    await observe({ kind: "tool_result", id: "b", output: "x".repeat(20_000), isError: false });
    await observe({ kind: "tool_result", id: "stray", output: "", isError: false });
    await observe({ kind: "tool_result", id: "a", output: "no rule", isError: true });
    return { kind: "answered", text: "<result></result>", costUsd: 0 };
  });
  const run = await world.start("flow");
  await run.ended();
  const [make, read] = await run.events("tool_invocation");
  expect(make.CallID).not.toBe(read.CallID);
  expect(await run.events("tool_result")).toMatchObject([
    { CallID: read.CallID, ToolName: "Read", Output: `${"x".repeat(16_384)}…`, IsError: false },
    { CallID: make.CallID, Detail: "make", Output: "no rule", IsError: true, DurationMS: 5 },
  ]);
});

Deno.test("a cancelled run pays for what its killed turn is known to have spent", async () => {
  let isWorking = false;
  await using world = await worldWhoseTurnIs(async ({ signal }) => {
    isWorking = true;
    await once(signal, "abort");
    return { kind: "stopped", costUsd: 0.25 };
  });
  const run = await world.start("flow");
  await until(() => isWorking);
  await run.cancel();
  await until(async () => (await run.read()).cost_usd > 0);
  expect(await run.read()).toMatchObject({ status: "cancelled", cost_usd: 0.25 });
});
