import { expect } from "expect";
import { createProject } from "../support/ray.ts";

Deno.test("ray init gives a budget and a workflow that runs, lints and passes its tests", async () => {
  await using project = createProject();
  expect((await project.ray("init")).stdout).toContain("ray workflows/hello");
  expect(project.lines(".raymond/config.toml")).toContain("budget = 5");
  expect(await project.ray("workflows/hello")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Hello"),
    stderr: expect.not.stringContaining("Warning"),
  });
  expect((await project.ray("lint", "workflows/hello")).stdout).not.toMatch(/error|warning/);
  expect((await project.ray("test")).stdout).toContain("2 passed, 0 failed");
});

Deno.test("ray init overwrites nothing", async () => {
  const mine = { ".raymond/config.toml": "# mine", "workflows/hello/START.md": "mine" };
  await using project = createProject({ ...mine, "sub/workflows": "a file" });
  expect((await project.ray("init")).stdout).toMatch(/^Kept .*\nKept /);
  for (const [name, text] of Object.entries(mine)) expect(project.read(name)).toBe(text);
  expect(project.has("workflows/hello/START.sh")).toBe(false);

  expect((await project.spawn(["init"], { cwd: "sub" }).ended).stderr).toContain("is a file");
  expect(project.has("sub/.raymond")).toBe(false);
});
