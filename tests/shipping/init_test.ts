import { createHash } from "node:crypto";
import { readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { Ajv } from "ajv";
import { expect } from "expect";
import { parse as parseToml } from "smol-toml";
import { parse as parseYaml } from "yaml";
import { SCHEMA_NAMES, schemaOf } from "../../cli/commands/schema.ts";
import { createProject, inRepository } from "../support/ray.ts";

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

Deno.test("ray init --template copies an example, with its settings unless the config was edited", async () => {
  await using project = createProject();
  const refused = await project.ray("init", "--template", "constructor");
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("issue-to-pr, ") });
  expect(project.has(".raymond")).toBe(false);

  await project.ray("init");
  await project.ray("init", "--template", "issue-to-pr");
  expect(project.lines(".raymond/config.toml")).toContain("[limit.team]");
  expect(project.has("workflows/issue-to-pr/config.toml")).toBe(false);
  expect(project.read("workflows/issue-to-pr/PUSH.sh"))
    .toBe(Deno.readTextFileSync(inRepository("examples/issue-to-pr/PUSH.sh")));

  expect((await project.ray("init", "--template", "nightly-review")).stdout)
    .toContain("Add the settings in workflows/nightly-review/config.toml");
  expect(project.read("workflows/nightly-review/config.toml")).toContain("[[schedule]]");
  expect(project.lines(".raymond/config.toml")).toContain("[limit.team]");

  await project.ray("init", "--template", "support-ticket");
  expect(project.read("workflows/support-ticket/support_ticket.ts")).toContain('from "rayline"');
});

Deno.test("ray init updates its own files, and keeps those that have been edited", async () => {
  const skill = ".claude/skills/rayline/SKILL.md";
  const checksum = createHash("sha256").update("Older. checksum:\n").digest("hex").slice(0, 16);
  await using project = createProject({ [skill]: `Older. checksum:${checksum}\r\n` });
  expect((await project.ray("init")).stdout).toContain(`Updated ${skill}`);
  const edited = project.read(skill).replace("## 3.", "Use our style.\n\n## 3.");
  Deno.writeTextFileSync(project.path(skill), edited);
  expect((await project.ray("init")).stdout).toMatch(/^(Kept .*\n){2}Kept .*edited.*\n\nNext/);
  expect(project.read(skill)).toBe(edited);

  // The skill's example does what it says, and each file fits the schema that its first line names.
  const files = [".raymond/config.toml", "workflows/hello/workflow.yaml"];
  for (const [, text, file] of edited.matchAll(/```yaml\n(.*\n# (.*)\n[^]*?)```/g)) {
    Deno.writeTextFileSync(project.path(file), text);
    files.push(file);
  }
  expect((await project.ray("lint", "workflows/notes.yaml")).stdout).not.toMatch(/error|warning/);
  expect((await project.ray("test", "workflows/notes.yaml")).stdout).toContain("1 passed, 0");
  for (const file of [...files, "workflows/hello/tests/writes.yaml"]) {
    const [, link] = /^#(?::schema | yaml-language-server: \$schema=)(.*)/.exec(project.read(file));
    const schema = JSON.parse(project.read(join(dirname(file), link)));
    expect([file, mistakes(schema, parse(file, project.read(file)))]).toEqual([file, []]);
  }
});

const parse = (file, text) => (file.endsWith(".toml") ? parseToml : parseYaml)(text);

function mistakes(schema, value) {
  const ajv = new Ajv({ allErrors: true, allowUnionTypes: true, strictTypes: false });
  return ajv.validate(schema, value) ? [] : ajv.errors.map((error) => error.instancePath);
}

Deno.test("every example fits its schema, and mistakes do not", async () => {
  const [manifest, workflow, test, config] = await Promise.all(SCHEMA_NAMES.map(schemaOf));
  const files = readdirSync(inRepository("examples"), { recursive: true })
    .filter((file) => /\.(yaml|toml)$/.test(file) && !/\.raymond\/|tests\/.*\//.test(file));
  expect(files.length).toBeGreaterThan(10);
  for (const file of files) {
    const value = parse(file, Deno.readTextFileSync(inRepository(`examples/${file}`)));
    const ofYaml = /tests\/|\.test\./.test(file) ? test : value.states ? workflow : manifest;
    expect([file, mistakes(file.endsWith(".toml") ? config : ofYaml, value)]).toEqual([file, []]);
  }
  const template = Deno.readTextFileSync(inRepository("cli/project/config_template.toml"));
  expect(mistakes(config, parseToml(template.replace(/^# (?=\w+ = |\[)/gm, "")))).toEqual([]);

  expect(mistakes(manifest, { input: { mode: "needed" }, nmae: "x" })).toEqual(["", "/input/mode"]);
  expect(mistakes(workflow, { states: { A: { sh: ["ls"] } } })).toEqual(["/states/A/sh"]);
  expect(mistakes(test, { expect: { reslt: "x" } })).toEqual(["/expect"]);
  expect(mistakes(config, { raymond: { budgte: 5 }, limit: { model: { steps: "8" } } }))
    .toEqual(["/raymond", "/limit/model/steps"]);
  expect(config.properties.raymond.properties.budget.description).toContain("US dollars");
});

Deno.test("ray help prints the manual, and still a command's flags", async () => {
  await using project = createProject();
  const { stdout } = await project.ray("help");
  for (const file of readdirSync(inRepository("docs")).filter((file) => file.endsWith(".md"))) {
    expect(stdout).toContain(`\n  ${file.replace(".md", "")} `);
  }
  expect((await project.ray("help", "asks.md#answering")).stdout).toMatch(/^# Asking a person/);
  expect((await project.ray("help", "runs", "start")).stdout).toContain("--input-json");
  expect((await project.ray("help", "instal")).stderr).toContain("Did you mean install?");
});
