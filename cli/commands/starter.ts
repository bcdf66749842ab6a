import type { CommandSpec } from "../command.ts";
import { initCommand } from "./init.ts";
import { testCommand } from "./run_tests.ts";

export const STARTER_COMMANDS: CommandSpec[] = [initCommand, testCommand];
