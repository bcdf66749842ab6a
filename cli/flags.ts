// Flags as a table: commander reads the words, and each flag's schema checks its value.

import { type Command, Option } from "commander";
import * as z from "zod";
import { RaylineError } from "../core/base/errors.ts";
import { Switch, Text } from "./values.ts";

export interface Flag<Value> {
  help: string;
  /** What the help calls its value. A switch has none. */
  placeholder?: string;
  hidden?: boolean;
  /** Takes every value that was given, in order. */
  schema: z.ZodType<Value, string[]>;
}

/** By the flag's name without its dashes. */
export type FlagTable = Record<string, Flag<unknown>>;

export type FlagValues<Table extends FlagTable> = {
  [Name in keyof Table]?: Table[Name] extends Flag<infer Value> ? Value : never;
};

/** For a command line that cannot be carried out as it was typed. */
export function usageError(message: string, hint?: string): RaylineError {
  return new RaylineError({ code: "bad_request", message, hint });
}

const Occurrences = z.array(z.string());

/** An unset shell variable must not name the current folder, or quietly stand for the default. */
const NonEmpty: z.ZodType<string, string> = Text.min(1, "must have a value");

export function textFlag<Value = string>(
  placeholder: string,
  help: string,
  schema: z.ZodType<Value, string> = NonEmpty as z.ZodType<Value, string>,
): Flag<NoInfer<Value>> {
  return {
    placeholder,
    help,
    schema: Occurrences.transform((given) => given.at(-1) ?? "").pipe(schema),
  };
}

export function numberFlag(placeholder: string, help: string, schema: z.ZodNumber): Flag<number> {
  // Number("") is 0, and an empty shell variable must not read as "unlimited".
  const decimal = z.string().transform((text) => /^[-+.\de]+$/i.test(text) ? Number(text) : NaN);
  return textFlag(placeholder, help, decimal.pipe(schema));
}

export function listFlag(placeholder: string, help: string, item = NonEmpty): Flag<string[]> {
  return { placeholder, help: `${help} (repeatable)`, schema: z.array(item) };
}

export function switchFlag(help: string): Flag<boolean> {
  const word = z.stringbool({
    truthy: ["true", "t", "1"],
    falsy: ["false", "f", "0"],
    error: "must be true or false",
  });
  return { help, schema: textFlag("", help, word.pipe(Switch)).schema };
}

export function addFlags(command: Command, table: FlagTable): Command {
  for (const [name, { placeholder, help, hidden }] of Object.entries(table)) {
    const option = new Option(`--${name}${placeholder ? ` <${placeholder}>` : ""}`, help);
    // --no-wait is a flag of its own, not the opposite of a --wait.
    option.negate = false;
    option.required = true;
    option.attributeName = () => name;
    option.argParser((value, before: string[] | undefined) => [...before ?? [], value]);
    command.addOption(option.hideHelp(hidden === true));
  }
  return command;
}

/** A switch takes a value only after `=`, so a bare one must not swallow the next word. */
export function addSwitchValues(args: string[], flags: FlagTable): string[] {
  const result: string[] = [];
  let isValue = false;
  for (const [index, arg] of args.entries()) {
    if (arg === "--" && !isValue) return [...result, ...args.slice(index)];
    const name = arg.slice(2);
    const flag: Flag<unknown> | undefined =
      !isValue && arg.startsWith("--") && Object.hasOwn(flags, name) ? flags[name] : undefined;
    result.push(flag && !flag.placeholder ? `${arg}=true` : arg);
    isValue = flag?.placeholder !== undefined;
  }
  return result;
}

export function readFlags<Table extends FlagTable>(
  command: Command,
  table: Table,
): FlagValues<Table> {
  const given = command.opts<Record<string, string[]>>();
  const values = Object.entries(given).map(([name, texts]) => {
    const parsed = table[name]?.schema.safeParse(texts);
    if (parsed?.success !== false) return [name, parsed?.data];
    const [{ message, path: [index = -1] }] = parsed.error.issues as [z.core.$ZodIssue];
    throw usageError(`--${name} ${message}, not ${JSON.stringify(texts.at(Number(index)))}`);
  });
  return Object.fromEntries(values);
}
