import { expect } from "expect";
import { createProject } from "../support/ray.ts";
import { isAlive, until } from "../support/until.ts";

// SLOW ignores SIGTERM the first time, and its second run notes whether the first is still there.
const FLOW = {
  "flow/workflow.yaml": "",
  "flow/START.sh": `echo start >> trace; echo '<goto input="kept">SLOW</goto>'`,
  "flow/SLOW.sh": `echo "slow $RAYMOND_INPUT" >> trace
    if [ ! -e pids ]; then trap '' TERM; sleep 600 & echo $$ $! > pids; wait; fi
    if ps -o stat= -p "$(tr ' ' , < pids)" | grep -qv Z; then echo overlap >> trace; fi
    echo '<ask next="LAST">Go on?</ask>'`,
  "flow/LAST.sh": `echo "last $RAYMOND_INPUT" >> trace; echo '<result>finished</result>'`,
};

const pidsOf = async (project) => (await until(() => project.read("pids"))).trim().split(" ");

Deno.test("a daemon killed in a script and in an ask finishes its run", async () => {
  await using project = createProject(FLOW);
  let daemon = await project.serve(["--root", "."]);
  const { id } = await daemon.start("flow");
  const pids = await pidsOf(project);

  await daemon.process.kill("SIGKILL");
  daemon = await project.serve(["--root", "."]);
  const ask = await daemon.run(id).nextAsk();
  expect(pids.filter(isAlive)).toEqual([]);

  await daemon.process.kill("SIGKILL");
  daemon = await project.serve(["--root", "."]);
  expect((await daemon.post(ask.path, { response: "yes" })).status).toBe(200);

  expect(await daemon.run(id).ended())
    .toMatchObject({ workflow_id: "flow", status: "completed", result: "finished" });
  expect(project.lines("trace")).toEqual(["start", "slow kept", "slow kept", "last yes"]);
});

Deno.test("a killed command line leaves no step behind, and its run resumes", async () => {
  await using project = createProject(FLOW);
  const first = project.spawn(["flow", "--workflow-id", "job", "--on-ask=pause"]);
  const pids = await pidsOf(project);
  await first.kill("SIGKILL");
  await until(() => !pids.some(isAlive));

  expect((await project.ray("--resume", "job")).code).toBe(2);
  expect(await project.ray("--resume", "job", "--input", "yes")).toMatchObject({
    code: 0,
    stdout: "finished\n",
  });
  expect(project.lines("trace")).toEqual(["start", "slow kept", "slow kept", "last yes"]);
});

Deno.test("a step that deletes the store stops ray with that error", async () => {
  await using project = createProject({
    "flow/START.sh": "rm -rf .raymond/state; echo '<goto>NEXT</goto>'",
    "flow/NEXT.sh": "touch went-on; echo '<result>done</result>'",
  });
  expect(await project.ray("flow"))
    .toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringMatching(/Error: The store .* was deleted/),
    });
  expect(project.has("went-on")).toBe(false);
});
