import { dirname, join, relative } from "node:path";
import { RaylineError } from "../../core/base/errors.ts";
import { statIfThere } from "../../core/base/files.ts";
import { defineCommand } from "../command.ts";
import { configFileOf } from "../project/config.ts";
import template from "../project/config_template.toml" with { type: "text" };
import { prepareHome, type Project } from "../project/project.ts";
import { stdout } from "../terminal/output.ts";
import start from "./first_workflow/START.sh" with { type: "text" };
import write from "./first_workflow/WRITE.md" with { type: "text" };
import greets from "./first_workflow/tests/greets.yaml" with { type: "text" };
import writes from "./first_workflow/tests/writes.yaml" with { type: "text" };
import manifest from "./first_workflow/workflow.yaml" with { type: "text" };
import { SCHEMA_FOLDER, SKILL_FILE, withSchemaLine, writeSchemasAndSkill } from "./init_files.ts";

const BUDGET_USD = 5;
const WORKFLOW = "workflows/hello";
const WORKFLOW_FILES = {
  "workflow.yaml": manifest,
  "START.sh": start,
  "WRITE.md": write,
  "tests/greets.yaml": greets,
  "tests/writes.yaml": writes,
};

const NEXT_STEPS = `
Next:
  ray ${WORKFLOW}                      run it; this needs no model
  ray ${WORKFLOW} --input "the tide"   run its prompt too; this needs Claude Code
  ray test                                 run its tests
  ray serve --root workflows               open it in a browser
  claude mcp add rayline -- ray mcp        let Claude Code start and follow runs`;

export const initCommand = defineCommand({
  usage: "init",
  summary: "write a config, a first workflow, editors' schemas and an assistant's skill",
  flags: {},
  invoke: () => ({ run: init }),
});

async function init(): Promise<number> {
  const project = { rootDir: Deno.cwd(), homeDir: join(Deno.cwd(), ".raymond") };
  [SCHEMA_FOLDER, dirname(WORKFLOW), dirname(SKILL_FILE)].forEach(refuseFile);
  prepareHome(project);
  createIfMissing(relative(".", configFileOf(project)), (file) => {
    const config = template.replace(/^# budget = .*/m, `budget = ${BUDGET_USD}`);
    Deno.writeTextFileSync(file, withSchemaLine(file, config), { createNew: true });
    return `, with a budget of $${BUDGET_USD} a run`;
  });
  createIfMissing(WORKFLOW, (folder) => {
    Deno.mkdirSync(join(folder, "tests"), { recursive: true });
    for (const [name, text] of Object.entries(WORKFLOW_FILES)) {
      const file = join(folder, name);
      Deno.writeTextFileSync(file, withSchemaLine(file, text), { createNew: true });
    }
    return ", a workflow with its tests";
  });
  await writeSchemasAndSkill();
  stdout.line(NEXT_STEPS);
  return 0;
}

/** `create` gives the end of the line that reports it. */
function createIfMissing(path: string, create: (path: string) => string): void {
  if (statIfThere(path)) stdout.line(`Kept ${path}, which already exists`);
  else stdout.line(`Created ${path}${create(path)}`);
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
