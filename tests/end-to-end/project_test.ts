import { expect } from "expect";
import { createFolder } from "../support/folder.ts";
import { createProject } from "../support/ray.ts";

const DONE = "echo '<result>done</result>'";

Deno.test("a bad config stops the launch with its file, line and key", async () => {
  await using project = createProject({ "flow/START.sh": `touch ran; ${DONE}` });
  const mistakes = [
    ['[raymond]\n# budget = 1\nbudget = "5"', "config.toml:3: budget must be a number"],
    ["[raymond]\nmodel = opus", "config.toml:2: "],
    ['[raymond]\neffort = "huge"', "config.toml:2: effort must be one of"],
    ["[raymond.serve]\nport = 0", "config.toml:2: port must be a whole number"],
    ["# Mine\r[raymond]\rbudget = 1\r", "A line ends in CR alone"],
    ["[raymond]\r\nbudget =\u00a01\r\n", "no-break space"],
    ['[[schedule]]\ncron = "0 9 * * *"', "config.toml:1: workflow is missing"],
  ];
  for (const [config, cause] of mistakes) {
    project.write({ ".raymond/config.toml": config });
    expect(await project.ray("flow")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(cause),
    });
  }
  expect(project.has("ran")).toBe(false);
});

Deno.test("an unknown key warns, the rest of the config holds, and a flag wins", async () => {
  await using project = createProject({
    "flow/START.sh": "exit 1",
    ".raymond/config.toml": "model = 'x'\n[raymond]\ntimeuot = 5\nbudget = 2\nno_debug = true",
  });
  const { stderr } = await project.ray("flow", "--workflow-id", "a");
  expect(stderr).toMatch(/config.toml:1: .*belongs under \[raymond\]/);
  expect(stderr).toMatch(/config.toml:3: .*Did you mean "timeout"/);
  await project.ray("flow", "--workflow-id", "b", "--budget=0", "--no-debug=false");
  expect((await project.ray("--status", "a")).stdout).toContain("$2.00");
  expect((await project.ray("--status", "b")).stdout).toContain("unlimited");
  expect([project.has(".raymond/debug/a"), project.has(".raymond/debug/b")]).toEqual([false, true]);
});

Deno.test("--init-config writes a config whose every line can be used, once", async () => {
  await using project = createProject({ "flow/START.sh": DONE });
  expect((await project.ray("--init-config")).stdout).toBe(
    `Created ${project.path(".raymond/config.toml")}\n`,
  );
  expect((await project.ray("--init-config")).code).toBe(1);
  project.write({
    ".raymond/config.toml": project.read(".raymond/config.toml").replace(/^# (\w+ = |\[)/gm, "$1"),
  });
  expect(await project.ray("flow")).toMatchObject({
    code: 0,
    stderr: expect.not.stringContaining("Warning"),
  });
});

Deno.test("from a subfolder, the project is found and an outside workflow reaches its siblings", async () => {
  using outside = createFolder({
    "a b/one/START.sh": `[ -e mended ] && echo '<reset-workflow>../two</reset-workflow>'`,
    "a b/two/START.sh": DONE,
  });
  await using project = createProject({ "deep/er/keep": "" });
  const ray = (...args) => project.spawn(args, { cwd: "deep/er" }).ended;
  expect((await ray(outside.path("a b/one"), "--workflow-id", "job")).code).toBe(1);
  project.write({ "deep/er/mended": "" });
  expect((await ray("--resume", "job")).stdout).toBe("done\n");
  expect([project.has(".raymond/state"), project.has("deep/er/.raymond")]).toEqual([true, false]);
});

Deno.test("a path that nobody named is refused, with how to grant it", async () => {
  using outside = createFolder({ "far/START.sh": DONE });
  await using project = createProject({
    "flow/START.sh": `echo '<reset-workflow>${outside.path("far")}</reset-workflow>'`,
  });
  expect((await project.ray("flow")).stderr).toContain("--allow-read");
  expect((await project.ray("flow", "--allow-read", outside.dir)).stdout).toBe("done\n");
});

Deno.test("a second daemon, or a busy port, ends start-up and harms nothing", async () => {
  await using project = createProject({
    "flow/workflow.yaml": "",
    "flow/START.sh": `echo '<ask next="START">Well?</ask>'`,
  });
  await using neighbour = createProject();
  const daemon = await project.serve(["--root", "."]);
  const run = await daemon.start("flow");
  await run.nextAsk();
  const port = String(daemon.port);
  // On PostgreSQL it would stand by, if it had a port.
  const refusal = project.database ? `port ${port}` : "already running";
  expect(await project.ray("serve", "--port", port))
    .toMatchObject({ code: 1, stderr: expect.stringContaining(refusal) });
  expect(await neighbour.ray("serve", "--port", port))
    .toMatchObject({ code: 1, stderr: expect.stringContaining(`port ${port}`) });

  expect((await project.ray("serve", "list")).stdout).toBe(`${run.id}\n`);
  expect((await project.ray("--list")).stdout).toBe("No workflows found.\n");
  expect((await project.ray("--status", run.id)).stdout).toContain("[asking]");
  expect((await project.ray("--resume", run.id)).stderr).toContain("belongs to the daemon");
  expect((await daemon.process.kill("SIGTERM")).code).toBe(0);
});

Deno.test("a step gets the user's malloc settings, and never the launcher's", async () => {
  await using project = createProject({
    "flow/START.sh": 'echo "<result>${GLIBC_TUNABLES-none}</result>"',
  });
  const own = { GLIBC_TUNABLES: "glibc.malloc.arena_max=2" };
  expect((await project.ray("flow")).stdout).toBe("none\n");
  expect((await project.spawn(["flow"], { env: own }).ended).stdout).toBe(
    `${own.GLIBC_TUNABLES}\n`,
  );
});
