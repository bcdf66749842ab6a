import { toWire } from "../casing.ts";
import { CodeWorkflow, type Program } from "../code/workflow.ts";
import type { Answer } from "../types/asks.ts";
import type { WorkflowFunction } from "../types/code.ts";
import type { DefinitionBody, DefinitionDocument } from "../types/definitions.ts";
import type { Handler } from "../types/handlers.ts";
import {
  type BuildMembers,
  buildNode,
  buildParallel,
  buildRepeat,
  buildStep,
  type BuiltNode,
  membersOf,
  refuseFunctions,
} from "./nodes.ts";
import type {
  AskOptions,
  ForeachOptions,
  LoopOptions,
  NodeOptions,
  SleepOptions,
  SleepUntilOptions,
  StepOptions,
  SubworkflowOptions,
  WaitForOptions,
  WorkflowOptions,
} from "./options.ts";
import type {
  AsJson,
  AtPath,
  GroupEntry,
  InputOf,
  ItemOf,
  Only,
  Outputs,
  Rendered,
  ReturnEntry,
  Roots,
  StepEntry,
  With,
} from "./prior_types.ts";
import { type JsonSchema, jsonSchemaOf, type StandardSchema, type Typed } from "./schema.ts";

/**
 * Begins a step workflow. Its input has the type of a Standard Schema, or of the type parameter.
 *
 * ```ts
 * const greet = workflow<string>({ id: "greet" })
 *   .step("compose", (_ctx, name) => `Hello, ${name}`)
 *   .step("shout", (_ctx, _name, prior) => prior.compose.output.toUpperCase())
 *   .output("${steps.shout.output}");
 * ```
 */
export function workflow<Input = unknown>(options: OptionsFor<Input>): Workflow<Input>;
/**
 * Makes a code workflow: a function that is replayed from the results of its steps.
 *
 * ```ts
 * const greet = workflow({ id: "greet" }, async (ctx, name: string) => {
 *   const text = await ctx.step("compose", () => `Hello, ${name}`);
 *   return text.toUpperCase();
 * });
 * ```
 */
export function workflow<Input, Output>(
  options: OptionsFor<Input> & Pick<Program, "renamed">,
  code: WorkflowFunction<Input, Output>,
): CodeWorkflow<Input, AsJson<Output>>;
export function workflow(
  options: OptionsFor<unknown> & Pick<Program, "renamed">,
  code?: WorkflowFunction,
): Workflow | CodeWorkflow {
  if (typeof options?.id !== "string") {
    throw new TypeError('A workflow needs an id, as in workflow({ id: "greet" })');
  }
  const { id, version, title, inputSchema, limits, renamed, ...unknown } = options;
  // The daemon never sees these names, so a misspelt `limits` would leave the run without any.
  const [name] = Object.keys(renamed && !code ? { renamed } : unknown);
  if (name) {
    throw new TypeError(
      `Workflow "${id}" has no option ${name}. It takes version, title, inputSchema and limits`,
    );
  }
  refuseFunctions(title, `The option title of "${id}"`);
  refuseFunctions(limits, `The option limits of "${id}"`);
  const settings = {
    title,
    input_schema: jsonSchemaOf(inputSchema),
    limits: limits && toWire(limits),
  };
  if (code !== undefined) return new CodeWorkflow({ id, version, settings }, { code, renamed });
  return new Workflow({ id, version, settings, nodes: [] });
}

type OptionsFor<Input> = WorkflowOptions & { inputSchema?: StandardSchema<Input> | JsonSchema };

interface Parts {
  id: string;
  version: number | undefined;
  settings: Omit<DefinitionBody, "steps">;
  nodes: readonly BuiltNode[];
}

type ForeachRoots<Scope, Path> = Scope & { item: ItemOf<AtPath<Scope, Path>>; index: number };
type PayloadOf<Options> = Options extends { payload: Typed<infer Payload> } ? Payload : unknown;
type ChildOutput<Options> = Options extends { definition: { "~output"?: infer Output } } ? Output
  : unknown;

/** A definition and its handlers. Each call gives a new workflow, so a prefix can be shared. */
export class Workflow<Input = unknown, Prior = unknown, Output = unknown> {
  readonly id: string;
  readonly version: number | undefined;
  declare readonly "~output"?: Output;
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.id = parts.id;
    this.version = parts.version;
    this.#parts = parts;
  }

  /** Runs `handler` in a worker. What it returns is `prior.<id>.output` to later steps. */
  step<Id extends string, Returned, const Options extends StepOptions = Record<never, never>>(
    id: Id,
    handler: Handler<InputOf<Options, Roots<Input, Prior>>, Prior, Returned>,
    options?: Only<Options, StepOptions>,
  ): Workflow<Input, With<Prior, Id, ReturnEntry<Returned, Options>>, Output> {
    return this.#add(buildStep("task", id, handler, options));
  }

  /** A step that traces show as an agent's. */
  agent<Id extends string, Returned, const Options extends StepOptions = Record<never, never>>(
    id: Id,
    handler: Handler<InputOf<Options, Roots<Input, Prior>>, Prior, Returned>,
    options?: Only<Options, StepOptions>,
  ): Workflow<Input, With<Prior, Id, ReturnEntry<Returned, Options>>, Output> {
    return this.#add(buildStep("agent", id, handler, options));
  }

  /** Pauses the run for `ms`, with no worker held. */
  sleep(id: string, options: SleepOptions): Workflow<Input, Prior, Output> {
    return this.#add(buildNode("sleep", id, options));
  }

  /** Pauses the run until `at`. */
  sleepUntil(id: string, options: SleepUntilOptions): Workflow<Input, Prior, Output> {
    return this.#add(buildNode("sleep_until", id, options));
  }

  /** Pauses the run until an event comes. Its payload is `prior.<id>.output`. */
  waitFor<Id extends string, const Options extends WaitForOptions>(
    id: Id,
    options: Only<Options, WaitForOptions>,
  ): Workflow<Input, With<Prior, Id, StepEntry<PayloadOf<Options>, Options>>, Output> {
    return this.#add(buildNode("wait_event", id, { ...options, payload: undefined }));
  }

  /** Pauses the run until a person answers. `prior.<id>.output` is `{ choice?, text, value? }`. */
  ask<Id extends string, const Options extends AskOptions>(
    id: Id,
    options: Only<Options, AskOptions>,
  ): Workflow<Input, With<Prior, Id, StepEntry<Answer<Options>, Options>>, Output> {
    const schema = jsonSchemaOf(options?.schema, "schema");
    return this.#add(buildNode("ask", id, { ...options, schema }));
  }

  /** Runs another definition as a child. Its output is `prior.<id>.output`. */
  subworkflow<Id extends string, const Options extends SubworkflowOptions>(
    id: Id,
    options: Only<Options, SubworkflowOptions>,
  ): Workflow<Input, With<Prior, Id, StepEntry<ChildOutput<Options>, Options>>, Output> {
    const { definition, version }: SubworkflowOptions = options;
    const child = typeof definition === "object"
      ? { definition: definition.id, version: version ?? definition.version }
      : {};
    return this.#add(buildNode("subworkflow", id, { ...options, ...child }));
  }

  /** Runs branches side by side. Each result is `prior.<id>.<branch id>.output`. */
  parallel<Id extends string, Entries, const Options extends NodeOptions = Record<never, never>>(
    id: Id,
    build: BuildMembers<Roots<Input, Prior>, Entries>,
    options?: Only<Options, NodeOptions>,
  ): Workflow<Input, With<Prior, Id, GroupEntry<Entries, Options>>, Output> {
    return this.#add(buildParallel(id, membersOf(id, build), options));
  }

  /** Runs one step per item, which it gets by `input: "${item}"`. Gives `prior.<id>.outputs`. */
  foreach<Id extends string, Entries, const Options extends ForeachOptions>(
    id: Id,
    options: Only<Options, ForeachOptions>,
    build: BuildMembers<ForeachRoots<Roots<Input, Prior>, Options["over"]>, Entries>,
  ): Workflow<Input, With<Prior, Id, GroupEntry<Outputs<Entries>, Options>>, Output> {
    return this.#add(buildRepeat("foreach", id, membersOf(id, build), options));
  }

  /** Repeats one step, whose templates may read `iter.index`. Gives `prior.<id>.outputs`. */
  loop<Id extends string, Entries, const Options extends LoopOptions>(
    id: Id,
    options: Only<Options, LoopOptions>,
    build: BuildMembers<
      Roots<Input, Prior & { [Key in Id]?: Outputs<unknown> }> & { iter: { index: number } },
      Entries
    >,
  ): Workflow<Input, With<Prior, Id, GroupEntry<Outputs<Entries>, Options>>, Output> {
    return this.#add(buildRepeat("loop", id, membersOf(id, build), options));
  }

  /** Sets the template of the run's output. */
  output<const Template>(
    template: Template,
  ): Workflow<Input, Prior, Rendered<Template, Roots<Input, Prior>>> {
    refuseFunctions(template, `The output of "${this.id}"`);
    const settings = { ...this.#parts.settings, output: template };
    return new Workflow({ ...this.#parts, settings });
  }

  /** The definition as the daemon stores it, without the handlers. */
  document(): DefinitionDocument {
    const { id, version, settings, nodes } = this.#parts;
    const body = { ...settings, steps: nodes.map(({ node }) => node) };
    // A copy, so that changing it reaches no workflow that shares these nodes.
    return JSON.parse(JSON.stringify({ id, kind: "workflow", version, body }));
  }

  /** @internal For the worker. */
  handlers(): Map<string, Handler> {
    return new Map(this.#parts.nodes.flatMap(({ handlers }) => handlers));
  }

  #add<NextPrior>(node: BuiltNode): Workflow<Input, NextPrior, Output> {
    return new Workflow({ ...this.#parts, nodes: [...this.#parts.nodes, node] });
  }
}
