// Cleaning up, going past a step and moving a run, with the built executable.

import { expect } from "expect";
import { createProject } from "../support/ray.ts";
import { isAlive, until } from "../support/until.ts";

const FLOW = {
  "flow/workflow.yaml": "finally: CLEAN\nstate_options: { START: { effect: at_most_once } }",
  "flow/START.sh": `echo $$ >> pushes; sleep 600; echo '<goto>OPEN</goto>'`,
  "flow/OPEN.sh": 'echo "<result>opened $RAYMOND_INPUT</result>"',
  "flow/CLEAN.sh": `echo $RAYMOND_INPUT >> cleaned
    while [ -e hold ]; do sleep 0.01; done; echo '<result></result>'`,
};

async function pushing(project) {
  const process = project.spawn(["flow", "--workflow-id", "job"]);
  await until(() => project.has("pushes"));
  return process;
}

Deno.test("Ctrl-C cancels a run that has a finally, and --goto goes on after it", async () => {
  await using project = createProject(FLOW);
  const { code, stderr } = await (await pushing(project)).kill("SIGINT");
  expect([code, project.lines("cleaned")]).toEqual([1, ["cancelled"]]);
  expect(stderr).toContain("ray --resume job --goto STATE");
  expect((await project.ray("--resume", "job")).stderr).toContain("has cleaned up");

  const resumed = await project.ray("--resume", "job", "--goto", "OPEN", "--input", "abc");
  expect([resumed.stdout, project.lines("pushes").length]).toEqual(["opened abc\n", 1]);
  expect(project.lines("cleaned")).toEqual(["cancelled", "succeeded"]);
});

Deno.test("a second Ctrl-C stops the clean-up", async () => {
  await using project = createProject({ ...FLOW, hold: "" });
  const process = await pushing(project);
  process.kill("SIGINT");
  await until(() => project.has("cleaned"));
  // One that follows the first at once counts as the same.
  await until(() => (process.kill("SIGINT"), process.stderr.includes("was stopped")));
  await process.ended;
  expect((await project.ray("--resume", "job")).stderr).toContain("has cleaned up");
});

Deno.test("after kill -9, --goto comes before any clean-up, and a resume finishes one", async () => {
  await using project = createProject({ ...FLOW, hold: "" });
  await (await pushing(project)).kill("SIGKILL");
  const second = project.spawn(["--resume", "job", "--goto", "OPEN"]);
  await until(() => project.has("cleaned"));
  expect(isAlive(project.read("pushes"))).toBe(false);
  await second.kill("SIGTERM");

  project.remove("hold");
  expect(await project.ray("--resume", "job")).toMatchObject({ code: 0, stdout: "opened \n" });
  expect(project.lines("cleaned")).toEqual(["succeeded", "succeeded"]);
});

Deno.test("ray runs cancels with and without force, and retries with --goto", async () => {
  await using project = createProject({ ...FLOW, hold: "" });
  const daemon = await project.serve(["--root", "."]);
  const run = await daemon.start("flow");
  const runs = async (command, ...flags) => {
    const { stdout, stderr } = await project.ray("runs", command, run.id, ...flags);
    return stdout + stderr;
  };
  await until(() => project.has("pushes"));
  expect(await runs("cancel")).toContain("cleaning up, and will end as cancelled");
  await until(() => project.has("cleaned"));
  expect(await runs("show")).toMatch(/^Cleaning up.*CLEAN/);
  expect(await runs("cancel", "--force")).toBe("Cancelled. Its clean-up was stopped\n");

  project.remove("hold");
  expect(await runs("retry", "--goto", "OPEN", "--input", "abc")).toBe("Retrying\n");
  expect((await run.ended()).result).toBe("opened abc");
});

Deno.test("ray runs move says what would change, and then changes it", async () => {
  await using project = createProject({
    "flow/workflow.yaml": "",
    "flow/START.sh": `echo '<ask next="END">Well?</ask>'`,
    "flow/END.sh": "echo '<result>old</result>'",
  });
  const run = await (await project.serve(["--root", "."])).start("flow");
  const ask = await run.nextAsk();
  const move = (...flags) => project.ray("runs", "move", run.id, ...flags);
  project.remove("flow/END.sh");
  expect(await move("--dry-run"))
    .toMatchObject({ code: 1, stderr: expect.stringContaining("END.sh, which is gone") });
  project.write({ "flow/END.sh": "echo '<result>new</result>'" });
  expect((await move("--dry-run")).stdout).toBe("It can be moved, with changes to END.sh\n");
  expect((await move("--version", "1")).stdout).toBe("Moved, with changes to END.sh\n");
  await ask.answer("go");
  expect((await run.ended()).result).toBe("new");
});
