import { expect } from "expect";
import { inRepository } from "../support/ray.ts";

// In a process of its own, so that a parser that has turned quadratic fails here and hangs nothing.
// The last line of the output then names it.
Deno.test("every parser gets through a flood that would take a quadratic one hours", async () => {
  const { stdout } = await new Deno.Command("bash", {
    args: ["-c", 'ulimit -t 30; exec "$0" run -A --no-check floods.ts', Deno.execPath()],
    cwd: inRepository("tests/properties"),
    stderr: "inherit",
  }).output();
  expect(new TextDecoder().decode(stdout).trim().split("\n").at(-1)).toBe("all read");
});
