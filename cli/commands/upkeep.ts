import type { CommandSpec } from "../command.ts";
import { backupCommand, restoreCommand } from "./backup.ts";
import { doctorCommand } from "./doctor.ts";
import { pruneCommand } from "./prune.ts";

export const UPKEEP_COMMANDS: CommandSpec[] = [
  doctorCommand,
  backupCommand,
  restoreCommand,
  pruneCommand,
];
