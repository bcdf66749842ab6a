import { RaylineError } from "../../core/errors.ts";
import { statIfThere } from "../../core/files.ts";
import { configFileOf } from "../project/config.ts";
import template from "../project/config_template.toml" with { type: "text" };
import { prepareHome, type Project } from "../project/project.ts";
import { stdout } from "../terminal/output.ts";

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
