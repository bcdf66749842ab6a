import type { CommandSpec } from "../command.ts";

export const STARTER_COMMANDS: CommandSpec[] = [];
