import { readdirSync, renameSync, symlinkSync } from "node:fs";
import { expect } from "expect";
import { createStepsWorld } from "../support/steps.ts";
import { until } from "../support/until.ts";
import { endedStateRun, endedStepRun, NOTE } from "./support.ts";

const remove = async (world, { id }) => (await world.call("DELETE", `/runs/${id}`)).status;
const inPattern = (pattern) => ({ config: { task_folder_pattern: pattern } });

Deno.test("an active run is refused; once cancelled it goes with its files", async () => {
  await using world = await createStepsWorld({}, { "slow/START.sh": "touch began; sleep 600" });
  const run = await world.start("slow");
  await until(() => world.folder.has("began"));
  expect(await remove(world, run)).toBe(409);
  await run.cancel();

  expect([await remove(world, run), await remove(world, run)]).toEqual([204, 404]);
  expect((await world.get(`${run.path}/output`)).status).toBe(404);
  expect(world.folder.has(`.raymond/tasks/${run.id}`)).toBe(false);
  expect(world.folder.has(`.raymond/debug/${run.id}`)).toBe(false);
  expect(await remove(world, await endedStepRun(world))).toBe(404);
});

Deno.test("every agent's and every task's folder goes, wherever the pattern puts it", async () => {
  await using world = await createStepsWorld(inPattern("../work/{{agent_id}}-{{workflow_id}}"), {
    "team/START.sh": `echo '<fork next="AGAIN">END</fork>'`,
    "team/AGAIN.sh": `echo '<reset task="new">END</reset>'`,
    "team/END.sh": "echo '<result>ok</result>'",
  });
  const [first, second] = [await endedStateRun(world, "team"), await endedStateRun(world, "team")];
  await remove(world, first);
  expect(readdirSync(world.folder.path("work")).sort())
    .toEqual(["main", "main_end1", "main_task1"].map((owner) => `${owner}-${second.id}`));
});

Deno.test("no link is followed out of a task folder", async () => {
  await using world = await createStepsWorld(inPattern("tasks/{{agent_id}}/{{workflow_id}}"), {
    ...NOTE,
    "precious/file": "mine",
  });
  const { folder } = world;
  const holder = await endedStateRun(world, "note");
  const link = await endedStateRun(world, "note");
  const behind = await endedStateRun(world, "note");
  const taskOf = ({ id }) => `.raymond/tasks/main/${id}`;

  symlinkSync(folder.path("precious"), folder.path(`${taskOf(holder)}/link`));
  await remove(world, holder);
  folder.remove(taskOf(link));
  symlinkSync(folder.path("precious"), folder.path(taskOf(link)));
  await remove(world, link);
  expect(readdirSync(folder.path(".raymond/tasks/main"))).toEqual([behind.id]);
  expect(folder.read("precious/file")).toBe("mine");

  renameSync(folder.path(".raymond/tasks/main"), folder.path("elsewhere"));
  symlinkSync(folder.path("elsewhere"), folder.path(".raymond/tasks/main"));
  expect(await remove(world, behind)).toBe(204);
  expect(folder.has(`elsewhere/${behind.id}/note`)).toBe(true);
  expect(world.logged.at(-1).message).toContain("behind a link");
});
