// How each node's options and result become its entry in `prior`.

import type { ErrorClass } from "../types/runs.ts";

/** What templates may read. */
export interface Roots<Input, Prior> {
  input: Input;
  steps: Prior;
  run: { run_id: string; project: string; definition_id: string; definition_version: number };
}

/** `Prior` with one more entry. An id that is not a literal adds none, so typos stay errors. */
export type With<Prior, Id extends string, Entry> = string extends Id ? Prior
  : Prior & { [Key in Id]: Entry };

/** The options as given, so that their literals can be read, but with no unknown name. */
export type Only<Given, Known> = Given & Record<Exclude<keyof Given, keyof Known>, never>;

/** The daemon leaves out an input or an output that is null. Within one, null stays. */
type AbsentIfNull<Value> = Value extends null ? undefined : Value;

export type InputOf<Options, Scope extends { input: unknown }> = AbsentIfNull<
  Options extends { input: infer Template } ? Rendered<Template, Scope> : Scope["input"]
>;

/** A handler's return value, once it has been through JSON. */
export type AsJson<Value> = Value extends { toJSON(): infer Json } ? Json
  : Value extends void ? undefined
  : Value extends readonly (infer Item)[]
    ? number extends Value["length"] ? AsJson<Item>[] : { [Key in keyof Value]: AsJson<Value[Key]> }
  : Value extends object ? { [Key in keyof Value]: AsJson<Value[Key]> }
  : Value;

export interface Succeeded<Output> {
  status: "succeeded";
  output: Output;
  error?: undefined;
}

export interface NotSucceeded {
  status: "failed" | "timed_out" | "skipped";
  output?: undefined;
  error?: { class: ErrorClass; message: string };
}

type MayBe<Options, Name, Value> = Name extends keyof Options
  ? Value extends Options[Name] ? true : never
  : never;

type MaySkip<Options> = "when" extends keyof Options ? true : never;

/** `output` is sure to be there unless the options let the run go on without it. */
export type StepEntry<Output, Options> = true extends
  MaySkip<Options> | MayBe<Options, "onError" | "onTimeout", "continue">
  ? Succeeded<AbsentIfNull<Output>> | NotSucceeded
  : Succeeded<AbsentIfNull<Output>>;

export type ReturnEntry<Returned, Options> = StepEntry<AsJson<Awaited<Returned>>, Options>;

/** A parallel, a foreach or a loop. A skipped one has none of its `Fields`. */
export type GroupEntry<Fields, Options> =
  | { status: "succeeded" | "failed" } & Fields
  | (true extends MaySkip<Options> ? { status: "skipped" } & { [Key in keyof Fields]?: undefined }
    : never);

/** A foreach's or a loop's fields, from the entry of its one member. */
export interface Outputs<Entries> {
  outputs: OutputOrNull<Entries[keyof Entries]>[];
}

type OutputOrNull<Entry> = [Entry] extends [never] ? unknown
  : Entry extends Succeeded<infer Output> ? Output extends undefined ? null : Output
  : Entry extends NotSucceeded ? null
  : unknown;

// The type of what a template renders to, given the types of the roots that it may read.

export type Rendered<Template, Roots> = Template extends `\${${infer Path}}`
  ? Path extends `${string}}${string}` ? string : AtPath<Roots, Path>
  : Template extends object ? { -readonly [Key in keyof Template]: Rendered<Template[Key], Roots> }
  : Template extends `${string}\${${string}` ? string
  : Template;

/** What cannot be followed is `unknown`. */
export type AtPath<Value, Path> = Path extends `${infer Before}[${infer Index}]${infer After}`
  ? AtPath<Value, `${Before}.${Index}${After}`>
  : Path extends `${infer Name}.${infer Rest}` ? AtPath<Member<Value, Name>, Rest>
  : Member<Value, Path>;

/** Whatever is missing reads as null. */
type Member<Value, Name> = Value extends null | undefined ? null
  : Value extends readonly (infer Item)[] ? Name extends `${number}` ? Item : null
  : Name extends keyof Value ? NullIfMissing<Value[Name]>
  : unknown;

type NullIfMissing<Value> = Value extends undefined ? null : Value;

export type ItemOf<List> = NonNullable<List> extends readonly (infer Item)[] ? Item : unknown;
