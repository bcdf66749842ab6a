import { expect } from "expect";
import { zipOf } from "../states/scopes/workshop.ts";
import { createFolder } from "../support/folder.ts";
import { createProject, inRepository } from "../support/ray.ts";

Deno.test("lint shows findings down to a level, counts them all and fails on an error", async () => {
  await using project = createProject({
    "flow/START.sh": "echo starting\necho '<goto>GONE</goto>'",
    "flow/IDLE.md": "Nothing",
    "fine/START.md": "<result>ok</result>",
  });

  const text = await project.ray("lint", "flow", "--level", "error");
  expect(text.code).toBe(1);
  expect(text.stdout).toMatch(/^error: START.sh:2: .*"GONE".*\n1 error, 2 warnings, 1 info\n$/);
  expect((await project.ray("lint", "flow", "--verbose")).stderr).toContain("option '--verbose'.");
  const json = await project.ray("lint", "--json", "flow");
  expect(JSON.parse(json.stdout).map(({ check, line }) => [check, line]))
    .toEqual([["missing-target", 2], ["dead-end-state", 1], ["unreachable-state", 1]]);
  expect(await project.ray("lint", "fine")).toMatchObject({
    code: 0,
    stdout: "No issues found.\n",
  });
  expect((await project.ray("lint", inRepository("examples/release-check"))).stdout)
    .toMatch(/^No issues found\. --level info shows \d+ info\.\n$/);
  expect(await project.ray("lint", "absent"))
    .toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("no workflow at") });
});

Deno.test("lint takes each workflow of a folder, also past one that does not load", async () => {
  await using project = createProject({
    "all/README.md": "Our workflows",
    "all/broken.yaml": "states: [",
    "all/broken.test.yaml": "expect: {}",
    "all/empty/workflow.yaml": "",
    "all/notes/IDEAS.md": "No workflow",
    "all/plain/START.sh": "echo '<goto>GONE</goto>'",
    "all/plain/inner/START.md": "<result>ok</result>",
    "all/short.yaml": "states: { START: { sh: echo '<goto>GONE</goto>' } }",
  });
  const { code, stdout } = await project.ray("lint", "all", "--level", "error");
  expect(code).toBe(1);
  expect(stdout).toMatch(/^Checked broken.yaml, empty, plain, short.yaml\n/);
  expect(stdout).toContain("\nerror: plain: START.sh:1: ");
  expect(stdout).toContain("\nerror: short.yaml:1: ");
  const json = await project.ray("lint", "all", "--level", "error", "--json");
  expect(JSON.parse(json.stdout).map(({ workflow, check }) => `${workflow} ${check}`))
    .toEqual([
      "broken.yaml load-error",
      "empty no-entry-point",
      "plain missing-target",
      "short.yaml missing-target",
    ]);
  expect((await project.ray("lint", "all/plain")).stdout).toMatch(/^error: START.sh:1: /);
});

Deno.test("the examples lint clean", async () => {
  await using project = createProject();
  expect(await project.ray("lint", inRepository("examples"))).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^Checked .*release-check.*\nNo issues found/),
    stderr: "",
  });
});

Deno.test("diagram reads and writes outside the project when told to", async () => {
  using elsewhere = createFolder({ "flow/START.md": "<goto>GONE</goto>" });
  await using project = createProject();
  const diagram = (...flags) => project.ray("diagram", elsewhere.path("flow"), ...flags);

  expect(await diagram()).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("START -->|goto| GONE"),
    stderr: expect.stringContaining('"GONE" does not exist'),
  });
  await diagram("--html");
  await diagram("--html", "--output", elsewhere.path("page.html"));
  expect(project.read("diagram.html")).toContain("<svg");
  expect(elsewhere.read("page.html")).toBe(project.read("diagram.html"));
  expect((await diagram("--output", "x")).stderr).toContain("--output needs --html");
  expect((await diagram("--html", "--output", "no/x")).stderr).toContain("Cannot write no/x");
});

Deno.test("a converted workflow runs as its source does", async () => {
  const states = {
    "START.sh": `echo '<print>mixing</print><call return="BAKE.sh" input="rye">KNEAD.sh</call>'`,
    "KNEAD.sh": "  cat <<-END\n\t<result>$RAYMOND_INPUT  \n\n dough</result>\n\tEND\n\n",
    "BAKE.sh": `echo "<reset-workflow input='$RAYMOND_INPUT'>../oven</reset-workflow>"`,
    "recipe.txt": "A helper",
    "README.md": "About",
  };
  await using project = createProject({
    ...Object.fromEntries(Object.entries(states).map(([name, text]) => [`bread/${name}`, text])),
    "bread.zip": zipOf(states),
    "oven/START.sh": 'echo "<result>baked $RAYMOND_INPUT</result>"',
  });

  expect((await project.ray("convert", "bread", "--output", "bread.yaml")).stderr)
    .toBe("Warning: recipe.txt is not a state and is left out\nWrote bread.yaml\n");
  expect((await project.ray("convert", "bread.zip")).stdout).toBe(project.read("bread.yaml"));
  for (const workflow of ["bread", "bread.yaml"]) {
    expect(await project.ray(workflow))
      .toMatchObject({ code: 0, stdout: "mixing\nbaked rye  \n\n dough\n" });
  }
  expect((await project.ray("convert", "bread.yaml")).stderr).toContain("YAML already");
});
