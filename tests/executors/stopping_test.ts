import { expect } from "expect";
import { until } from "../support/until.ts";
import { bash, isGone, membersOf, openWorkshop } from "./workshop.ts";

Deno.test("a stop ends the whole group, and counts even if the step then exits 0", async () => {
  await using shop = await openWorkshop();
  const step = await shop.start(bash("trap 'echo bye; exit 0' TERM; sleep 60 & echo up; wait"));
  await step.printed("up");
  shop.stop();

  expect(await step.ended).toEqual({ kind: "stopped" });
  expect(step.output.stdout).toBe("up\nbye\n");
  expect(await isGone(step.group)).toBe(true);
});

Deno.test("a child that ignores SIGTERM is killed", async () => {
  await using shop = await openWorkshop();
  const step = await shop.start(bash("(trap '' TERM; echo up; exec sleep 600 >&- 2>&-) & wait"));
  await step.printed("up");
  shop.stop();
  await step.ended;

  expect(await isGone(step.group)).toBe(true);
});

Deno.test("a suspended step has not ended, and gets to act on a stop", async () => {
  await using shop = await openWorkshop();
  const step = await shop.start(bash("trap 'echo bye; exit' TERM; kill -STOP $$; sleep 60"));
  await until(async () => (await membersOf(step.group))[0].state.startsWith("T"));
  shop.stop();

  expect(await step.ended).toEqual({ kind: "stopped" });
  expect(step.output.stdout).toBe("bye\n");
});

Deno.test("a stop does not wait for a child that left the group with the pipes", async () => {
  await using shop = await openWorkshop();
  const step = await shop.start(bash("set -m; sleep 600 & echo $!; wait"));
  await step.printed("\n");
  shop.stop();

  expect(await step.ended).toEqual({ kind: "stopped" });
  Deno.kill(Number(step.output.stdout), "SIGKILL");
});

Deno.test("a step that was stopped beforehand never runs", async () => {
  await using shop = await openWorkshop();
  shop.stop();

  expect((await shop.run(["touch", "ran"])).end).toEqual({ kind: "stopped" });
  expect(shop.has("ran")).toBe(false);
});

Deno.test("the timeout counts silence, on either stream", async () => {
  await using shop = await openWorkshop();
  const speak = (cue) => `until [ -e ${cue} ]; do sleep 0.01; done; echo ${cue} >&2;`;
  const step = await shop.start(bash(`${speak("a")} ${speak("b")} sleep 600`), {
    idleTimeoutMs: 1000,
  });
  for (const cue of ["a", "b"]) {
    shop.clock.advance(999);
    await Deno.writeTextFile(shop.path(cue), "");
    await until(() => step.output.stderr.includes(`${cue}\n`));
  }
  shop.clock.advance(1000);

  expect(await step.ended).toEqual({ kind: "timed_out" });
  expect(await isGone(step.group)).toBe(true);
});

Deno.test("waiting for a slow reader is not silence", async () => {
  await using shop = await openWorkshop();
  const { end } = await shop.run(["echo", "hi"], {
    idleTimeoutMs: 1000,
    onOutput: () => new Promise((resolve) => setTimeout(() => resolve(shop.clock.advance(5000)))),
  });

  expect(end).toEqual({ kind: "exited", code: 0 });
});

Deno.test("a reader that fails takes the step down with it", async () => {
  await using shop = await openWorkshop();
  const step = await shop.start(bash("echo hi; sleep 600"), {
    onOutput: () => Promise.reject(new Error("disk full")),
  });

  await expect(step.ended).rejects.toThrow("disk full");
  expect(await isGone(step.group)).toBe(true);
});

Deno.test("a step does not outlive its gate", async () => {
  await using shop = await openWorkshop();
  const step = await shop.start(bash("kill -KILL $PPID; sleep 600"));

  expect(await step.ended).toEqual({ kind: "exited", code: 137 });
  expect(await isGone(step.group)).toBe(true);
});
