import { expect } from "expect";
import { MAX_PROMPT_BYTES } from "../../core/base/limits.ts";
import { createWorld } from "../support/world.ts";

Deno.test("an empty prompt pauses its agent at once, in a continued conversation too", async () => {
  await using world = await createWorld({
    "flow/START.md": "{{input}}",
    "flow/NEXT.md": " {{input}}\n",
  }, { model: () => '<ask next="NEXT">More?</ask>' });
  const fresh = await world.start("flow", { input: " " });
  expect((await fresh.ended()).result).toContain("paused at START.md: The prompt is empty");

  const continued = await world.start("flow", { input: "Begin" });
  await (await continued.nextAsk()).answer("");
  expect((await continued.ended()).result).toContain("paused at NEXT.md: The prompt is empty");
  expect(world.turns).toHaveLength(1);
});

Deno.test("a prompt may fill its limit, and one that passes it pauses its agent at once", async () => {
  await using world = await createWorld({
    "full/START.md": "{{input}}".repeat(1024),
    "over/START.md": `${"{{input}}".repeat(1024)}!`,
    "vast/START.md": "{{input}}".repeat(200_000),
  }, { model: () => "<result>read</result>" });
  const input = "é".repeat(MAX_PROMPT_BYTES / 1024 / 2);
  const resultOf = async (flow) => (await (await world.start(flow, { input })).ended()).result;

  expect(await resultOf("full")).toBe("read");
  for (const flow of ["over", "vast"]) {
    expect(await resultOf(flow)).toContain(
      "paused at START.md: The prompt is larger than the limit of 10 MiB",
    );
  }
  expect(world.turns).toHaveLength(1);
});
