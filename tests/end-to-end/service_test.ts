import { expect } from "expect";
import { createFolder } from "../support/folder.ts";
import { FORM_HEADERS, formBytes, startUpload, treeOf } from "../support/forms.ts";
import { IS_ON_POSTGRES } from "../support/postgres.ts";
import { createProject, RAY } from "../support/ray.ts";
import { mayMount } from "../support/sandbox.ts";
import { isAlive, until } from "../support/until.ts";

const ASKS = {
  "flows/asks/workflow.yaml": "",
  "flows/asks/START.sh": `echo '<ask next="LAST" upload_bucket="true">Files?</ask>'`,
  "flows/asks/LAST.sh": 'echo "<result>$PWD</result>"',
};
const BUSY = { "flows/busy/workflow.yaml": "", "flows/busy/START.sh": "echo $$ > pid; sleep 600" };

Deno.test("[raymond.serve] sets up the daemon from any subfolder, and flags add to it or win", async () => {
  using outside = createFolder({ "far.yaml": "states: { START: { prompt: Work } }" });
  await using project = createProject({
    ...ASKS,
    "work/keep": "",
    "deep/keep": "",
    ".raymond/config.toml":
      '[raymond.serve]\nroot = "flows"\nworkdir = "work"\nport = 1\nmax_file_size = 3\nmax_file_count = 1',
  });
  const daemon = await project.serve([
    "--root",
    outside.dir,
    "--max-file-count",
    "2",
    "--max-file-size",
    "0",
  ], { cwd: "deep" });
  expect((await daemon.get("/workflows")).body.map(({ id }) => id)).toEqual(["asks", "far.yaml"]);
  const run = await daemon.start("asks");
  const ask = await run.nextAsk();
  expect(ask.upload_limits).toEqual({
    max_count: 2,
    max_size_per_file: 3,
    max_total_size: 104857600,
  });
  await ask.answer("");
  expect((await run.ended()).result).toBe(project.path("work"));
});

Deno.test("permissions are skipped unless the daemon is told otherwise", async () => {
  await using project = createProject({
    "flows/p.yaml": "states: { START: { prompt: Work } }",
    "bin/claude": '#!/bin/sh\necho "$@" >> argv',
  });
  const env = { PATH: `${project.path("bin")}:${Deno.env.get("PATH")}` };
  const launch = ["--root", "flows", "--clean", "--launch", "p.yaml"];
  const cases = [
    [[], "--dangerously-skip-permissions"],
    [["--dangerously-skip-permissions=false"], "acceptEdits"],
  ];
  for (const [flags, passed] of cases) {
    const daemon = await project.serve([...launch, ...flags], { env });
    await until(() => project.read("argv").includes(passed));
    await daemon.process.kill("SIGTERM");
  }
  expect(project.lines("argv").at(-1)).not.toContain("skip");
});

Deno.test("the log is JSON on request, one line an event, without a run's environment", async () => {
  await using project = createProject({
    "flow/workflow.yaml": "environment: { TOKEN: '${OWN}' }",
    "flow/START.sh": 'echo "refused $TOKEN and $GIVEN" >&2; exit 1',
    ".raymond/config.toml": "[raymond.serve]\nprot = 1",
  });
  const daemon = await project.serve(["--root", ".", "--log-format", "json"], {
    env: { OWN: "first-secret" },
  });
  const run = await daemon.start("flow", { environment: { GIVEN: "second-secret" } });
  await run.ended();
  const lines = (await daemon.process.kill("SIGINT")).stderr.trim().split("\n").map((line) =>
    JSON.parse(line)
  );
  expect(lines.map(({ event }) => event)).toEqual([
    "config",
    "listening",
    "run_started",
    "run_ended",
    "shutdown_requested",
  ]);
  expect(lines[3]).toMatchObject({
    level: "warn",
    run_id: run.id,
    message: expect.stringContaining("refused [redacted] and [redacted]"),
  });
});

Deno.test("SIGINT waits for the step, and a second one kills it; both exit 0", async () => {
  await using project = createProject(BUSY);
  const daemon = await project.serve(["--root", "flows", "--launch", "busy"]);
  const pid = await until(() => project.read("pid"));
  daemon.process.kill("SIGINT");
  await until(() => daemon.process.stderr.includes("Stopping once"));
  expect(isAlive(pid)).toBe(true);
  expect([(await daemon.process.kill("SIGINT")).code, isAlive(pid)]).toEqual([0, false]);
  expect((await project.ray("serve", "list")).stdout).toMatch(/^workflow_/);
});

Deno.test("a nested run lives in the command line's pool, and outlasts its parent's cancel and --clean", async () => {
  await using project = createProject({
    ...BUSY,
    "flows/outer/workflow.yaml": "",
    "flows/outer/START.sh": `"${RAY}" flows/busy --workflow-id nested`,
  });
  const daemon = await project.serve(["--root", "flows"]);
  const run = await daemon.start("outer");
  const pid = await until(() => project.read("pid"));
  expect((await daemon.get("/runs")).body.length).toBe(1);
  await run.cancel();
  await until(() => !isAlive(pid));
  await daemon.process.kill("SIGTERM");
  await project.serve(["--clean"]);

  project.write({ "flows/busy/START.sh": "echo '<result>resumed</result>'" });
  expect((await project.ray("--resume", "nested")).stdout).toBe("resumed\n");
});

Deno.test("a crash in the middle of an upload leaves the ask pending and no stray file", async () => {
  await using project = createProject(ASKS);
  let daemon = await project.serve(["--root", "flows"]);
  const run = await daemon.start("asks");
  const ask = await run.nextAsk();
  const dir = project.path(`.raymond/tasks/${run.id}/main/asks/${ask.ask_id}`);
  const upload = startUpload(daemon, ask.path, [["f", "whole"], ["f", "half", "x".repeat(9999)]]);
  await until(() => treeOf(dir).includes(".staging/half"));
  await daemon.process.kill("SIGKILL");
  await upload.drop();

  daemon = await project.serve(["--root", "flows"]);
  expect(treeOf(dir)).toEqual([]);
  expect((await daemon.post(ask.path, formBytes([["f", "whole"]]), FORM_HEADERS)).status).toBe(200);
});

Deno.test("a full disk gives a 503 that names it, and the daemon carries on when it clears", {
  ignore: !mayMount || IS_ON_POSTGRES,
}, async () => {
  await using project = createProject({ ...ASKS, ".raymond/keep": "" });
  project.write({
    small:
      `#!/bin/sh\nexec unshare -rm sh -c 'mount -t tmpfs -o size=8m none .raymond && exec "$@"' - "${RAY}" "$@"`,
  });
  const daemon = await project.serve(["--root", "flows"], { program: project.path("small") });
  const run = await daemon.start("asks");
  const ask = await run.nextAsk();
  const full = { status: 503, body: { error: expect.stringMatching(/disk is full/) } };
  expect(await daemon.post(ask.path, formBytes([["f", "big", "x".repeat(9e6)]]), FORM_HEADERS))
    .toMatchObject(full);

  const filler = `/proc/${daemon.process.pid}/cwd/.raymond/filler`;
  await project.spawn(["-c", `cat /dev/zero > ${filler}`], { program: "bash" }).ended;
  expect(await ask.answer("x".repeat(99_999))).toMatchObject(full);
  await project.spawn([filler], { program: "rm" }).ended;
  expect((await ask.answer("yes")).status).toBe(200);
  expect((await run.ended()).status).toBe("completed");
});
