import { expect } from "expect";
import { watchSilence } from "../../core/worker/processes/follow_process.ts";
import { fakeClock } from "../support/fake_clock.ts";
import { createProject } from "../support/ray.ts";
import { until } from "../support/until.ts";

Deno.test("silence counts only the time in which ray was running", () => {
  const clock = fakeClock();
  let timeouts = 0;
  watchSilence(clock, 60_000, () => timeouts++);

  clock.advance(40_000);
  clock.suspend(3_600_000);
  clock.advance(19_999);
  expect(timeouts).toBe(0);
  clock.advance(1);
  expect(timeouts).toBe(1);
});

Deno.test("a step outlasts a stop of ray that is longer than its timeout", async () => {
  await using project = createProject({
    "flow/START.sh": "touch began; until [ -e go ]; do echo .; sleep 0.05; done\n" +
      "echo '<result>awake</result>'",
  });
  const ray = project.spawn(["flow", "--timeout", "2"]);
  await until(() => project.has("began"));

  ray.kill("SIGSTOP");
  await new Promise((resolve) => setTimeout(resolve, 2300));
  Deno.writeTextFileSync(project.path("go"), "");

  expect(await ray.kill("SIGCONT")).toMatchObject({ code: 0, stdout: "awake\n" });
});
