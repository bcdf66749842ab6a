import { listFiles } from "../../core/forms/state/scopes/load.ts";
import { kindOf } from "../../core/forms/state/scopes/location.ts";
import { defineCommand } from "../command.ts";
import { textFlag, usageError } from "../flags.ts";
import { stdout, warn } from "../terminal/output.ts";
import { writeOutput } from "./output_file.ts";
import { type ScopeArgument, scopeArgument } from "./scope_argument.ts";

export const convertCommand = defineCommand({
  usage: "convert <folder-or-zip>",
  summary: "rewrite a workflow as one YAML file",
  flags: { output: textFlag("FILE", "write it there instead of to stdout") },
  invoke([argument = ""], { output }) {
    const workflow = scopeArgument(argument);
    return { run: () => convert(workflow, output), needs: () => workflow.needs(output) };
  },
});

async function convert(workflow: ScopeArgument, output: string | undefined): Promise<number> {
  const { location, source } = workflow;
  if (kindOf(location) === "yaml") {
    const hint = "Give a folder or a .zip file";
    throw usageError(`${location} is YAML already`, hint);
  }
  const { leftBehind, toYamlScope } = await import("../../core/authoring/convert/convert.ts");
  const scope = await workflow.load();
  const yaml = toYamlScope(scope);
  scope.warnings.forEach(warn);
  for (const name of leftBehind(scope, await listFiles(location, source))) {
    warn(`${name} is not a state and is left out`);
  }
  if (output === undefined) stdout.line(yaml);
  else writeOutput(output, yaml);
  return 0;
}
