import { expect } from "expect";
import { watchWorkflows } from "../../core/services/workflow_watch.ts";
import { until } from "../support/until.ts";
import { createWorld } from "../support/world.ts";

const START = "echo '<result>done</result>'";

async function listed(world) {
  const { workflows, problems } = (await world.get("/v1/api/workflows")).body;
  return [
    ...workflows.map(({ id, name }) => `${id}:${name}`),
    ...problems.map(({ id }) => `${id}!`),
  ]
    .join(" ");
}

Deno.test("the daemon notices a new, changed, broken, replaced or deleted workflow", async () => {
  await using world = await createWorld({ "plain/deep/file": "" });
  await using _ = watchWorkflows(world.daemon);
  const { write, path } = world.folder;
  const becomes = (wanted) => until(async () => await listed(world) === wanted);
  const changes = await world.frames("/v1/api/changes");

  write({ "a/workflow.yaml": "name: One", "a/START.sh": START });
  await becomes("a:One");
  for await (const { event } of changes) if (event === "workflows") break;
  write({ "a/workflow.yaml": "name: [" });
  await becomes("a!");
  write({ ".new/workflow.yaml": "name: Two", ".new/START.sh": START });
  Deno.renameSync(path("a"), path(".old"));
  Deno.renameSync(path(".new"), path("a"));
  await becomes("a:Two");
  write({ "a/workflow.yaml": "name: Three" });
  await becomes("a:Three");
  write({ "plain/workflow.yaml": "name: Four", "plain/START.sh": START });
  Deno.removeSync(path("a"), { recursive: true });
  await becomes("plain:Four");
  expect(world.logged.filter(({ level }) => level === "warn")).toMatchObject([
    { event: "workflow_broken" },
  ]);
});

Deno.test("with no watch to be had, a start and a listing find a new workflow", async () => {
  await using world = await createWorld();
  await using _ = watchWorkflows(world.daemon, () => {
    throw new Error("OS file watch limit reached");
  });
  const warnings = () => world.logged.filter(({ event }) => event === "workflows_unwatched");
  await until(() => warnings().length > 0);
  world.folder.write({ "a/workflow.yaml": "name: One", "a/START.sh": START });
  expect((await (await world.start("a")).ended()).status).toBe("completed");
  world.folder.write({ "b/workflow.yaml": "name: Two", "b/START.sh": START });
  expect([await listed(world), warnings().length]).toEqual(["a:One b:Two", 1]);
});

Deno.test("a listing does not wait for the files to go quiet", async () => {
  await using world = await createWorld();
  await using _ = watchWorkflows(world.daemon);
  world.folder.write({ "a/workflow.yaml": "name: One", "a/START.sh": START });
  expect(await listed(world)).toBe("a:One");
});

Deno.test("a start by a path, a stem or a typo is told the workflow's id", async () => {
  await using world = await createWorld({ "notes.yaml": `states: { START: { sh: "${START}" } }` });
  const refusal = async (id) => (await world.post("/v1/api/runs", { definition_id: id })).body;
  for (const id of ["workflows/notes.yaml", "notes", "ntoes.yaml"]) {
    expect((await refusal(id)).message).toContain("Did you mean notes.yaml?");
  }
  expect((await refusal("other")).message).toContain("ray workflows lists");
});
