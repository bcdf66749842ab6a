import type { CommandSpec } from "../command.ts";

export const UPKEEP_COMMANDS: CommandSpec[] = [];
