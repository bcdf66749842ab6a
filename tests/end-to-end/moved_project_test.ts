// Each project is the folder `old`, which is renamed to `new` while it has runs.

import { expect } from "expect";
import { claudeEnv } from "../support/claude_cli.ts";
import { createFolder } from "../support/folder.ts";
import { startMockModel } from "../support/mock_model.ts";
import { piEnv } from "../support/pi_cli.ts";
import { sqliteTest } from "../support/postgres.ts";
import { createProject } from "../support/ray.ts";
import { stepsClient } from "../support/steps.ts";
import { until } from "../support/until.ts";

function createMovable(files, env) {
  const inOld = Object.entries({ ".raymond/config.toml": "", ...files })
    .map(([path, text]) => [`old/${path}`, text]);
  const top = createProject(Object.fromEntries(inOld), env);
  return {
    ...top,
    move: () => Deno.renameSync(top.path("old"), top.path("new")),
    rayIn: (cwd, ...args) => top.spawn(args, { cwd }).ended,
  };
}

const PAUSING = ["flow", "--workflow-id", "job", "--on-ask=pause"];
const ANSWERING = ["--resume", "job", "--input", "yes"];

const WHERE = {
  "work/keep": "",
  "flow/workflow.yaml": "",
  "flow/START.sh": `echo '<reset cd="work">CALL</reset>'`,
  "flow/CALL.sh": `echo '<call return="BACK">ASK</call>'`,
  "flow/ASK.sh": `echo planned >"$RAYMOND_TASK_FOLDER/plan"
    echo '<ask next="READ" display_files="plan" upload_bucket="true">Go on?</ask>'`,
  "flow/READ.sh": 'echo "<result>$(cat "$RAYMOND_TASK_FOLDER"/asks/*/* | xargs)</result>"',
  "flow/BACK.sh": 'echo "<result>$RAYMOND_INPUT|$PWD|$0|$RAYMOND_TASK_FOLDER</result>"',
};

const placesIn = (top, runId, files) =>
  [
    files,
    ...["work", "flow/BACK.sh", `.raymond/tasks/${runId}/main`].map((p) => top.path(`new/${p}`)),
  ]
    .join("|");

Deno.test("a command-line run goes on in its project's new folder", async () => {
  await using top = createMovable(WHERE);
  await top.rayIn("old", ...PAUSING);
  top.move();

  expect(await top.rayIn("new", ...ANSWERING))
    .toMatchObject({ code: 0, stdout: `${placesIn(top, "job", "planned")}\n` });
  expect(top.read("new/.raymond/debug/job/transitions.log")).toContain("BACK");
  expect(top.has("old")).toBe(false);
});

sqliteTest("a daemon's runs go on in the new folder, with their store outside it", async () => {
  await using top = createMovable(WHERE);
  const flags = ["--root", ".", "--data", top.path("data/ray.db")];
  const before = await top.serve(flags, { cwd: "old" });
  const { id } = await before.start("flow");
  await before.run(id).nextAsk();
  const steps = stepsClient(before);
  await steps.define("parent", {
    steps: [
      { id: "go", kind: "wait_event", event: "go", key: "k", timeout_ms: 600_000 },
      { id: "child", kind: "subworkflow", definition: "flow" },
    ],
  });
  const parent = await steps.start("parent");
  await before.process.kill("SIGTERM");
  top.move();

  const daemon = await top.serve(flags, { cwd: "new" });
  const run = daemon.run(id);
  const ask = await run.nextAsk();
  const form = new FormData();
  form.append("file", new File(["sent"], "reply.txt"));
  expect((await daemon.get(`${ask.path}/files/plan`)).body).toBe("planned\n");
  expect((await daemon.post(ask.path, form)).status).toBe(200);
  expect((await run.ended()).result).toBe(placesIn(top, id, "planned sent"));
  expect((await daemon.get(`${ask.path}/files/reply.txt`)).body).toBe("sent");

  await daemon.post(`/v1/api/runs/${parent.id}/signal`, { event: "go" });
  const child = await until(async () =>
    (await daemon.get("/runs")).body.find((r) => r.run_id !== id)
  );
  await (await daemon.run(child.run_id).nextAsk()).answer("yes");
  expect((await daemon.run(child.run_id).ended()).result)
    .toBe(placesIn(top, child.run_id, "planned"));

  await daemon.call("DELETE", run.path);
  expect([top.has(`new/.raymond/tasks/${id}`), top.has("old")]).toEqual([false, false]);
});

Deno.test("a move under a running step stops ray, which makes no folder at the old path", async () => {
  await using top = createMovable({
    "flow/START.sh": `[ -d ../new ] || mv ../old ../new
      echo '<ask next="END" upload_bucket="true">Go on?</ask>'`,
    "flow/END.sh": 'echo "<result>${PWD##*/}</result>"',
  });

  expect(await top.rayIn("old", ...PAUSING))
    .toMatchObject({ code: 1, stderr: expect.stringContaining("new folder") });
  expect(top.has("old")).toBe(false);
  await top.rayIn("new", "--resume", "job");
  expect(await top.rayIn("new", ...ANSWERING)).toMatchObject({ code: 0, stdout: "new\n" });
});

for (const [backend, envOf] of Object.entries({ claude: claudeEnv, pi: piEnv })) {
  Deno.test(`a conversation of ${backend} goes on in the new folder`, async () => {
    await using model = startMockModel(({ lastUserText }) =>
      lastUserText.includes("STEP-last") ? "<result>done</result>" : '<ask next="LAST">Go on?</ask>'
    );
    using home = createFolder();
    await using top = createMovable({
      "flow/workflow.yaml": `backend: ${backend}`,
      "flow/START.md": "STEP-start",
      "flow/LAST.md": "STEP-last",
    }, await envOf(model, home.dir));
    await top.rayIn("old", ...PAUSING, "--dangerously-skip-permissions=false");
    top.move();

    expect(await top.rayIn("new", ...ANSWERING)).toMatchObject({ code: 0, stdout: "done\n" });
    expect(model.requests.at(-1).userTexts.join().match(/STEP-\w+/g))
      .toEqual(["STEP-start", "STEP-last"]);
    expect(top.has("old")).toBe(false);
  });
}
