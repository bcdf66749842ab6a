import { randomBytes } from "node:crypto";
import { expect } from "expect";
import { IS_ON_POSTGRES } from "../support/postgres.ts";
import { createProject } from "../support/ray.ts";
import { stepsClient } from "../support/steps.ts";
import { filesHolding } from "./support.ts";

const run = (program, ...args) => new Deno.Command(program, { args }).outputSync().success;

const DISK_BYTES = 14 * 1024 * 1024;
const mount = (dir) => run("mount", "-t", "tmpfs", "-o", `size=${DISK_BYTES}`, "none", dir);

/** Puts a folder on a disk of its own. If that fails, the test must not go on to fill the real one. */
function mountSmallDisk(dir) {
  expect(mount(dir)).toBe(true);
  return { [Symbol.dispose]: () => void run("umount", "-l", dir) };
}

const mayMount = (() => {
  const dir = Deno.makeTempDirSync();
  const mounted = mount(dir) && run("umount", dir);
  Deno.removeSync(dir);
  return mounted;
})();

/** Starts runs that end at once, of ever smaller inputs, until even the smallest is refused. */
async function fillWithRuns(daemon) {
  const steps = stepsClient(daemon);
  await steps.define("done", []);
  const start = (bytes, user) =>
    steps.post("/runs", {
      definition_id: "done",
      input: `${user}.${randomBytes(bytes / 2).toString("hex")}`,
      correlation: { user_id: user },
    });
  expect((await start(500_000, "user-4417")).status).toBe(200);
  expect((await start(500_000, "user-4417")).status).toBe(200);
  for (const bytes of [200_000, 20_000, 2000]) {
    while ((await start(bytes, "another")).status === 200);
  }
  expect((await start(2000, "another")).status).toBe(503);
  return start;
}

/** What the stores have left goes too, as to a log on the same disk. */
const takeTheRest = (project) =>
  run("bash", "-c", `head -c ${DISK_BYTES} /dev/zero >>"$0"`, project.path(".raymond/filler"));

Deno.test("erasure works on a disk that the stores have filled, and /readyz tells of it", {
  ignore: !mayMount || IS_ON_POSTGRES,
}, async () => {
  await using project = createProject({ ".raymond/keep": "" });
  using _disk = mountSmallDisk(project.path(".raymond"));
  const daemon = await project.serve();
  expect((await daemon.get("/readyz")).body).toMatchObject({ status: "ok" });
  const start = await fillWithRuns(daemon);
  takeTheRest(project);
  expect(await daemon.get("/readyz")).toMatchObject({ status: 503 });
  expect((await daemon.get("/healthz")).status).toBe(200);

  const { status, body } = await daemon.call("DELETE", "/v1/api/subjects/user-4417");
  expect([status, body.runs_erased, body.note]).toEqual([200, 2, undefined]);
  expect(filesHolding(project.path(".raymond"), "user-4417")).toEqual([]);

  takeTheRest(project);
  expect((await daemon.call("DELETE", "/v1/api/subjects/another")).body.note).toBeUndefined();
  expect((await daemon.get("/readyz")).body).toMatchObject({ status: "ok" });
  expect((await start(200_000, "third")).status).toBe(200);
});

for (const signal of ["SIGTERM", "SIGKILL"]) {
  Deno.test(`prune works on a disk that the stores have filled, after ${signal}`, {
    ignore: !mayMount || IS_ON_POSTGRES,
  }, async () => {
    await using project = createProject({ ".raymond/keep": "" });
    using _disk = mountSmallDisk(project.path(".raymond"));
    const daemon = await project.serve();
    await fillWithRuns(daemon);
    await daemon.process.kill(signal);
    takeTheRest(project);

    expect(await project.ray("prune", "--older-than", "0")).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/Deleted [1-9]\d* of the daemon's runs/),
      stderr: "",
    });
    expect(filesHolding(project.path(".raymond"), "user-4417")).toEqual([]);
    expect(Deno.statSync(project.path(".raymond/serve-state/ray.runs.db")).size)
      .toBeLessThan(500_000);
  });
}
