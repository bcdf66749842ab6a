import { expect } from "expect";
import { createStepsWorld } from "../support/steps.ts";
import { until } from "../support/until.ts";

const FILES = {
  "flow/workflow.yaml": "state_options: { PUSH: { effect: at_most_once } }",
  "flow/START.sh": `echo '<call return="END">PUSH</call>'`,
  "flow/PUSH.sh": `echo push >> pushes; kill -9 $$; echo '<goto>OPEN</goto>'`,
  "flow/OPEN.sh": 'echo "<result>opened $RAYMOND_INPUT</result>"',
  "flow/END.sh": 'echo "<result>$RAYMOND_INPUT, and ended</result>"',
};

async function crashed(files, options) {
  const world = await createStepsWorld(options, { ...FILES, ...files });
  const run = await world.steps.start("flow");
  expect((await run.ended()).status).toBe("failed");
  const retry = (body) => world.steps.post(`${run.path}/retry`, body);
  return Object.assign(world, { stopped: run, retry });
}

Deno.test("a goto leaves the stopped state, even one that is gone, and keeps the stack", async () => {
  await using world = await crashed();
  const { stopped, retry, folder } = world;
  expect((await retry({ goto: "PUSH" })).body.reason).toBe("outcome_unknown");
  expect((await retry({ output: "done" })).body.message).toContain("--goto");
  expect((await retry({ goto: "OPNE" })).body.message).toContain("Did you mean OPEN.sh?");

  folder.remove("flow/PUSH.sh");
  folder.write({ "flow/workflow.yaml": "" });
  await retry({ goto: "OPEN", input: "abc123" });
  expect((await stopped.ended()).output).toBe("opened abc123, and ended");
  expect(folder.lines("pushes")).toHaveLength(1);
  expect(await stopped.attempts()).toContain("main/PUSH.sh[0]#1 skipped");
});

Deno.test("after a clean-up, a goto needs no force", async () => {
  await using world = await crashed({
    "flow/workflow.yaml": "finally: CLEAN",
    "flow/CLEAN.sh": "echo $RAYMOND_INPUT >> cleaned; echo '<result></result>'",
  });
  await world.retry({ goto: "OPEN" });
  expect((await world.stopped.ended()).status).toBe("succeeded");
  expect(world.folder.lines("cleaned")).toEqual(["failed", "succeeded"]);
});

Deno.test("a goto goes on in the conversation in which the stopped prompt did its work", async () => {
  const model = (_, nth) => nth === 1 ? { hang: true } : "<result>ok</result>";
  await using world = await createStepsWorld({ model }, {
    "flow/START.md": "Push it",
    "flow/TELL.md": "Tell",
  });
  const run = await world.steps.start("flow");
  await until(() => world.turns.length > 0);
  await run.cancel();
  await world.steps.post(`${run.path}/retry`, { goto: "TELL" });
  expect((await run.ended()).output).toBe("ok");
  expect(world.turns[1].history).toMatchObject({ kind: "continue", conversation: { id: "c1" } });
});

Deno.test("a parent of another form says that its child has conversations", async () => {
  await using world = await createStepsWorld();
  const { steps } = world;
  const hasConversations = async (node) => {
    const run = await steps.begin([{ id: "one", ...node }]);
    return (await steps.get(`${run.path}/overview`)).body.run.has_conversations;
  };
  expect(await hasConversations({ kind: "task" })).toBe(false);
  await steps.define("inner", [{ id: "one", kind: "task" }]);
  world.folder.write({ "talk/workflow.yaml": "", "talk/START.sh": "false" });
  await world.post("/workflows/rescan");
  expect(await hasConversations({ kind: "subworkflow", definition: "inner" })).toBe(false);
  expect(await hasConversations({ kind: "subworkflow", definition: "talk" })).toBe(true);
});
