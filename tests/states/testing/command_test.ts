import { cpSync } from "node:fs";
import { expect } from "expect";
import { createFolder } from "../../support/folder.ts";
import { createProject, inRepository } from "../../support/ray.ts";
import { isAlive, until } from "../../support/until.ts";

Deno.test("every state example has tests, which pass and reach all of its states", async () => {
  await using project = createProject();
  cpSync(inRepository("examples"), project.path("examples"), { recursive: true });
  project.commitAll("Add the examples");
  // As in a git hook, which is told where the repository is.
  const env = { GIT_DIR: project.path(".git") };
  const { code, stdout } = await project.spawn(["test"], { env }).ended;

  expect({ code, stdout }).toEqual({ code: 0, stdout: expect.not.stringContaining("No test") });
  for (const { name } of Deno.readDirSync(project.path("examples"))) {
    if (project.has(`examples/${name}/workflow.yaml`)) expect(stdout).toContain(`/${name}\n  ok`);
  }
  expect(project.git("status", "--short", "--", ":!.raymond")).toBe("");
  expect(project.git("log", "--all", "--format=%s")).toBe("Add the examples");
});

Deno.test("a failure exits 1, and is told in JUnit XML as text", async () => {
  using outside = createFolder({
    "flow.yaml":
      `states:\n  START: { sh: "printf '<a> \\\\033[2J&' >&2; exit 1" }\n  IDLE: { sh: x }`,
    "flow.bad.test.yaml": 'name: a "quoted" name\nexpect: { result: fine }',
    "flow.good.test.yaml": "expect: { failure: exit code 1 }",
  });
  await using project = createProject();
  const report = outside.path("reports/junit.xml");
  const { code, stdout } = await project.ray("test", outside.dir, "--junit", report, "--keep");

  expect(code).toBe(1);
  expect(stdout).toMatch(/FAIL a "quoted" name.*ok +flow.good.*reached: IDLE.*1 passed, 1 failed/s);
  expect(stdout).not.toContain("\x1b");
  expect([...Deno.readDirSync(project.path(".raymond/testing"))]).toHaveLength(1);
  const xml = outside.read("reports/junit.xml");
  expect(xml).toContain('<testsuites tests="2" failures="1"');
  expect(xml).toContain('name="a &#34;quoted&#34; name"');
  expect(xml).toContain("&#60;a&#62; \ufffd[2J&#38;");
});

Deno.test("Ctrl-C stops the test's script and removes its folder", async () => {
  await using project = createProject({
    "flow/START.sh": 'echo $$ >"$RAY_TEST_DIR/pid"; sleep 600',
    "flow/tests/it.yaml": "expect: { result: never }",
  });
  const ray = project.spawn(["test"]);
  const pid = Number(await until(() => project.read("flow/tests/pid")));
  expect(await ray.kill("SIGINT")).toMatchObject({ code: 1, stderr: "Error: stopped by SIGINT\n" });
  expect(isAlive(pid)).toBe(false);
  expect([...Deno.readDirSync(project.path(".raymond/testing"))]).toEqual([]);
});
