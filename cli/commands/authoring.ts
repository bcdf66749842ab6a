// The commands that read a workflow without running it. Each imports its analysis when it runs.

import type { CommandSpec } from "../command.ts";
import { convertCommand } from "./convert.ts";
import { diagramCommand } from "./diagram.ts";
import { lintCommand } from "./lint.ts";

export const AUTHORING_COMMANDS: CommandSpec[] = [lintCommand, diagramCommand, convertCommand];
