import { dirname, join } from "node:path";
import { RaylineError } from "../../core/base/errors.ts";
import { statIfThere, textIfThere } from "../../core/base/files.ts";
import { defineCommand } from "../command.ts";
import { type ExampleFiles, examples } from "../examples.ts";
import { textFlag, usageError } from "../flags.ts";
import { configFileOf } from "../project/config.ts";
import template from "../project/config_template.toml" with { type: "text" };
import { prepareHome, type Project } from "../project/project.ts";
import { stdout, table } from "../terminal/output.ts";
import start from "./first_workflow/START.sh" with { type: "text" };
import write from "./first_workflow/WRITE.md" with { type: "text" };
import greets from "./first_workflow/tests/greets.yaml" with { type: "text" };
import writes from "./first_workflow/tests/writes.yaml" with { type: "text" };
import manifest from "./first_workflow/workflow.yaml" with { type: "text" };
import { SCHEMA_FOLDER, SKILL_FILE, withSchemaLine, writeSchemasAndSkill } from "./init_files.ts";

const BUDGET_USD = 5;
const CONFIG_FILE = ".raymond/config.toml";
const FIRST_CONFIG = withSchemaLine(
  CONFIG_FILE,
  template.replace(/^# budget = .*/m, `budget = ${BUDGET_USD}`),
);
const FIRST_WORKFLOW: ExampleFiles = {
  "workflow.yaml": manifest,
  "START.sh": start,
  "WRITE.md": write,
  "tests/greets.yaml": greets,
  "tests/writes.yaml": writes,
};

export const initCommand = defineCommand({
  usage: "init",
  summary: "write a config, a first workflow, editors' schemas and an assistant's skill",
  flags: {
    template: textFlag("NAME", "copy this example as the workflow, such as issue-to-pr"),
  },
  invoke: (_, flags) => ({ run: () => init(flags.template) }),
});

async function init(name: string | undefined): Promise<number> {
  const folder = `workflows/${name ?? "hello"}`;
  const files = name === undefined ? FIRST_WORKFLOW : exampleNamed(name);
  [SCHEMA_FOLDER, dirname(folder), dirname(SKILL_FILE)].forEach(refuseFile);
  prepareHome({ rootDir: Deno.cwd(), homeDir: join(Deno.cwd(), ".raymond") });
  const { "config.toml": settings, ...withoutSettings } = files;
  const hasSettings = writeConfig(settings);
  if (statIfThere(folder)) stdout.line(`Kept ${folder}, which already exists`);
  else {
    writeFiles(folder, hasSettings ? withoutSettings : files);
    stdout.line(`Created ${folder}`);
    if (!hasSettings) stdout.line(`Add the settings in ${folder}/config.toml to ${CONFIG_FILE}`);
  }
  await writeSchemasAndSkill();
  const steps = nextSteps(folder, files).map(([command, what]) => [`  ${command}`, what]);
  stdout.line(`\nNext:\n${table(steps)}`);
  return 0;
}

function exampleNamed(name: string): ExampleFiles {
  const all = new Map(Object.entries(examples()));
  const files = all.get(name);
  if (files) return files;
  throw usageError(
    `There is no template named ${JSON.stringify(name)}`,
    `Use one of ${[...all.keys()].join(", ")}`,
  );
}

/**
 * An example's `settings` become the config, unless a person has written one. Returns false if
 * they are left for that person to add.
 */
function writeConfig(settings: string | undefined): boolean {
  const wanted = settings ? withSchemaLine(CONFIG_FILE, settings) : FIRST_CONFIG;
  const found = textIfThere(CONFIG_FILE);
  if (found !== undefined && (found !== FIRST_CONFIG || found === wanted)) {
    stdout.line(`Kept ${CONFIG_FILE}, which already exists`);
    return !settings || found === wanted;
  }
  Deno.writeTextFileSync(CONFIG_FILE, wanted);
  const what = settings ? "the template's settings" : `a budget of $${BUDGET_USD} a run`;
  stdout.line(`${found ? "Replaced" : "Created"} ${CONFIG_FILE}, with ${what}`);
  return true;
}

function writeFiles(folder: string, files: ExampleFiles): void {
  for (const [name, text] of Object.entries(files)) {
    const file = join(folder, name);
    Deno.mkdirSync(dirname(file), { recursive: true });
    Deno.writeTextFileSync(file, withSchemaLine(file, text), { createNew: true });
  }
}

function nextSteps(folder: string, files: ExampleFiles): [command: string, what: string][] {
  if (files["main.ts"]) {
    return [
      ["ray help install", "install the SDK, which it imports"],
      [`head ${folder}/main.ts`, "see how to run it"],
    ];
  }
  const needsInput = /\bmode: required\b/.test(files["workflow.yaml"] ?? "");
  const ways: [string, string][] = files === FIRST_WORKFLOW
    ? [
      [`ray ${folder}`, "run it; this needs no model"],
      [`ray ${folder} --input "the tide"`, "run its prompt too; this needs Claude Code"],
    ]
    : [[`ray ${folder}${needsInput ? ' --input "..."' : ""}`, "run it"]];
  return [
    ...ways,
    ["ray test", "run its tests"],
    ["ray serve --root workflows", "open it in a browser"],
    ["claude mcp add rayline -- ray mcp", "let Claude Code start and follow runs"],
  ];
}

function refuseFile(folder: string): void {
  if (dirname(folder) !== ".") refuseFile(dirname(folder));
  if (statIfThere(folder)?.isDirectory !== false) return;
  throw new RaylineError({
    code: "conflict",
    message: `${folder} is a file, and ray init needs a folder of that name`,
    hint: "Move it away, or run ray init in another folder",
  });
}

/** `ray --init-config`. */
export function initConfig(project: Project): number {
  const file = configFileOf(project);
  if (statIfThere(file)) {
    throw new RaylineError({
      code: "conflict",
      message: `${file} already exists`,
      hint: "Edit it, or remove it first",
    });
  }
  prepareHome(project);
  Deno.writeTextFileSync(file, template, { createNew: true });
  stdout.line(`Created ${file}`);
  return 0;
}
