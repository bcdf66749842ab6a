import { expect } from "expect";
import { createStepsWorld } from "../support/steps.ts";
import { until } from "../support/until.ts";

const says = (tag) => `echo '${tag}'`;

Deno.test("a move names each state that an ask or a return still needs", async () => {
  const files = {
    "flow/START.sh": says('<call return="BACK">ASK</call>'),
    "flow/ASK.sh": says('<ask choices="yes:YES,no:NO">Well?</ask>'),
    "flow/YES.sh": says("<result>yes</result>"),
    "flow/NO.sh": says("<result>no</result>"),
    "flow/BACK.sh": says("<result>old</result>"),
  };
  await using world = await createStepsWorld({}, files);
  const run = await world.start("flow");
  const ask = await run.nextAsk();
  const move = (body) => world.steps.post(`/runs/${run.id}/move`, body);
  for (const name of ["ASK", "NO", "BACK"]) world.folder.remove(`flow/${name}.sh`);
  expect((await move()).body.obstacles).toEqual([
    "main goes on after its ask to NO.sh, which is gone",
    "main returns to BACK.sh, which is gone",
  ]);
  expect((await move({ version: 2 })).body.field).toBe("version");
  expect((await move({ dryRun: true })).status).toBe(400);

  world.folder.write({
    "flow/NO.sh": files["flow/NO.sh"],
    "flow/BACK.sh": 'echo "<result>$WORD</result>"',
    "flow/workflow.yaml": "environment: { WORD: new }",
  });
  expect((await move()).body.changed).toEqual(["ASK.sh", "BACK.sh"]);
  await ask.answer("yes");
  expect((await run.ended()).result).toBe("new");
});

Deno.test("a move is refused while a step in flight may still go to a state that is gone", async () => {
  await using world = await createStepsWorld({}, {
    "flow/START.sh": `touch began; until [ -e go ]; do sleep 0.01; done; ${
      says("<goto>OLD</goto>")
    }`,
    "flow/OLD.sh": says("<result>old</result>"),
  });
  const run = await world.start("flow");
  await until(() => world.folder.has("began"));
  world.folder.remove("flow/OLD.sh");
  expect((await world.steps.post(`/runs/${run.id}/move`)).body.obstacles)
    .toEqual(["main is running START.sh, which may go to OLD, which is gone"]);
  world.folder.write({ go: "" });
  expect((await run.ended()).result).toBe("old");
});
