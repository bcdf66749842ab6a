import type { Command } from "commander";
import { addFlags, type FlagTable, type FlagValues, listFlag, readFlags } from "./flags.ts";

/** The paths that a command line names, which the launcher grants before it runs it. */
export interface Needs {
  read: string[];
  write: string[];
}

/** A command line that has been read and checked. */
export interface Invocation {
  /** Resolves with the exit status. */
  run(): number | Promise<number>;
  needs?(): Needs;
}

/** What goes wrong here goes wrong again in the real run, which explains it. */
export function needsOf(parse: () => Invocation): Needs {
  const none = { read: [], write: [] };
  try {
    return parse().needs?.() ?? none;
  } catch {
    return none;
  }
}

export interface CommandSpec<Table extends FlagTable = FlagTable> {
  /** The name, then any arguments: `lint <scope>`. */
  usage: string;
  summary: string;
  flags: Table;
  subcommands?: CommandSpec[];
  invoke(args: string[], flags: FlagValues<Table>): Invocation;
}

export function defineCommand<Table extends FlagTable>(spec: CommandSpec<Table>): CommandSpec {
  return spec;
}

export const GRANT_FLAGS = {
  "allow-read": listFlag("DIR", "let ray itself read a folder outside the project"),
  "allow-write": listFlag("DIR", "let ray itself write a folder outside the project"),
};

export function register(
  command: Command,
  spec: CommandSpec,
  take: (chosen: Invocation) => void,
): void {
  const [, ...args] = spec.usage.split(" ");
  for (const arg of args) command.argument(arg);
  addFlags(command.description(spec.summary), spec.flags)
    .action(() => take(spec.invoke(command.args, readFlags(command, spec.flags))));
  for (const sub of spec.subcommands ?? []) register(command.command(nameOf(sub)), sub, take);
}

export function nameOf({ usage }: CommandSpec): string {
  return usage.split(" ")[0] ?? usage;
}

export function allFlags({ flags, subcommands = [] }: CommandSpec): FlagTable {
  return Object.assign({}, ...subcommands.map(allFlags), flags);
}
