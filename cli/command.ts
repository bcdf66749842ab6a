import type { Command } from "commander";
import type { RaylineError } from "../core/base/errors.ts";
import { didYouMean } from "../core/base/text.ts";
import {
  addFlags,
  type FlagTable,
  type FlagValues,
  listFlag,
  readFlags,
  switchFlag,
  usageError,
} from "./flags.ts";

/** The paths that a command line names, which the launcher grants before it runs it. */
export interface Needs {
  read: string[];
  write: string[];
}

/** A command line that has been read and checked. */
export interface Invocation {
  /** Resolves with the exit status. */
  run(): number | Promise<number>;
  needs?(): Needs | Promise<Needs>;
  /** Whether `--json` was given. */
  isJson?: boolean;
}

/** Errors are ignored here, since running the command meets them again and reports them. */
export async function needsOf(parse: () => Invocation): Promise<Needs> {
  const none = { read: [], write: [] };
  try {
    return await parse().needs?.() ?? none;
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

export const JSON_FLAG = switchFlag("print the result, or the error, as a line of JSON");

/** Every command gets `--json`. It prints its result with `report`, which heeds that flag. */
export function defineCommand<Table extends FlagTable>(spec: CommandSpec<Table>): CommandSpec {
  return { ...spec, flags: { json: JSON_FLAG, ...spec.flags } };
}

export const GRANT_FLAGS = {
  "allow-read": listFlag("DIR", "let ray itself read a folder outside the project"),
  "allow-write": listFlag("DIR", "let ray itself write a folder outside the project"),
};

export function register(
  command: Command,
  spec: CommandSpec,
  onChosen: (chosen: Invocation) => void,
): void {
  const [, ...args] = spec.usage.split(" ");
  for (const arg of args) command.argument(arg);
  const { flags, subcommands = [] } = spec;
  addFlags(command.description(spec.summary), flags)
    .allowExcessArguments(subcommands.length > 0)
    .hook("preSubcommand", refuseEarlyFlags)
    .action(() => {
      if (subcommands.length > 0 && command.args.length > args.length) {
        throw unexpectedArguments(command.args, subcommands.map(nameOf), args.length > 0);
      }
      const values = readFlags(command, flags);
      onChosen({ ...spec.invoke(command.args, values), isJson: values.json === true });
    });
  for (const sub of subcommands) register(command.command(nameOf(sub)), sub, onChosen);
}

/** A subcommand never sees flags that come before it: `ray --sandbox serve` would have no sandbox. */
function refuseEarlyFlags(parent: Command, sub: Command): void {
  const [flag] = Object.keys(parent.opts());
  if (flag === undefined) return;
  throw usageError(
    `--${flag} comes before the command "${sub.name()}"`,
    "Put a command's flags after its name",
  );
}

function unexpectedArguments(
  [first = "", second]: string[],
  names: string[],
  takesWorkflow: boolean,
): RaylineError {
  const meant = didYouMean(first, names);
  if (takesWorkflow && !meant) {
    return usageError(
      `"${first}" is no command, and a workflow takes no word such as "${second}"`,
      "Give its input with --input TEXT, or see ray --help",
    );
  }
  return usageError(`unknown command "${first}"`, meant ?? `Use one of ${names.join(", ")}`);
}

export function nameOf({ usage }: CommandSpec): string {
  return usage.split(" ")[0] ?? usage;
}

export function allFlags({ flags, subcommands = [] }: CommandSpec): FlagTable {
  return Object.assign({}, ...subcommands.map(allFlags), flags);
}
