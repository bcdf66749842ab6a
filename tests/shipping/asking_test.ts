import { setTimeout } from "node:timers/promises";
import { expect } from "expect";
import { createFolder } from "../support/folder.ts";
import { createProject } from "../support/ray.ts";
import { until } from "../support/until.ts";
import { onTerminal, standalone } from "./standalone.ts";

const DONE = "echo '<result>all done</result>'";

Deno.test("on a terminal the executable asks for a path that was named, and takes a no", async () => {
  using outside = createFolder({ "far/START.sh": DONE });
  await using project = createProject();
  for (const [answer, outcome] of [["y", "all done"], ["n", "ray may not read"]]) {
    await using terminal = onTerminal(project, [outside.path("far")]);
    await terminal.shows("Allow?");
    // Deno drops what is typed just after its question, until the keys have been still a while.
    await until(async () => {
      await terminal.type(`${answer}\n`);
      await setTimeout(300);
      return /(Granted|Denied) read/.test(terminal.screen());
    });
    await terminal.shows(outcome);
    expect(terminal.screen().match(/Deno requests/g)).toHaveLength(1);
  }
});

Deno.test("without a terminal it starts nothing, and says how to get the access", async () => {
  using outside = createFolder();
  await using project = createProject({ "START.sh": `touch ran; ${DONE}` });
  const { code, stderr } = await standalone(project, [".", "--allow-read", outside.dir]);
  expect(code).toBe(1);
  expect(stderr).toContain(`ray may not read ${outside.dir}`);
  expect(stderr).toContain("the portable file");
  expect(project.has("ran")).toBe(false);

  expect((await standalone(project, ["."])).stdout).toBe("all done\n");
});
