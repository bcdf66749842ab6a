import { explain, RaylineError } from "../../../base/errors.ts";
import { MAX_PAYLOAD_BYTES, MiB } from "../../../base/limits.ts";
import { STATE_ATTRIBUTES, type Tag, TAG_CONTENT } from "../../../base/tags/tags.ts";
import { type ScopeSource, withStates } from "../scopes/load.ts";
import { openLocator } from "../scopes/locator.ts";
import { quote } from "../scopes/problems.ts";
import { type PromptState, resolveState, type Scope, type ScriptState } from "../scopes/scope.ts";
import type { Destination } from "./move.ts";
import { badOutput, refusal } from "./rejection.ts";
import { insertedChars, render } from "./template.ts";

/** A short output that repeats `{{input}}` could otherwise ask for gigabytes. */
const MAX_INSERTED_CHARS = 2 * MAX_PAYLOAD_BYTES;

export interface ReadingContext {
  scope: Scope;
  state: ScriptState | PromptState;
  variables: ReadonlyMap<string, string>;
  source: ScopeSource;
  /** Where the state ran. Unset is the daemon. */
  queue?: string;
  /** Answers with the run's pin where there is one. */
  open: (location: string) => Promise<Scope>;
  isPinned: (location: string) => boolean;
}

/** Turns the names in one output into states, and notes the scopes that this brings into the run. */
export class Resolver {
  readonly #context: ReadingContext;
  /** Each is opened once, so all child agents of a multi-fork see the same version. */
  readonly #opened = new Map<string, Scope>();
  readonly #toPin = new Map<string, Scope>();
  #insertedChars = 0;

  constructor(context: ReadingContext) {
    this.#context = context;
  }

  /** The emitting scope. */
  get scope(): Scope {
    return this.#toPin.get(this.#context.scope.location) ?? this.#context.scope;
  }

  /** The scopes that the run has no pin of, or a pin with fewer states. */
  get scopesToPin(): Scope[] {
    return [...this.#toPin.values()];
  }

  /** Loads the states that exist only because `tags` name them. */
  async widenFor(tags: readonly Tag[]): Promise<void> {
    const names = tags.flatMap((tag) => [
      ...TAG_CONTENT[tag.name] === "state" ? [tag.content.trim()] : [],
      ...STATE_ATTRIBUTES.flatMap((name) => tag.attributes.get(name)?.trim() ?? []),
    ]);
    const widened = await withStates(this.scope, names, this.#context.source);
    if (widened !== this.scope) this.#toPin.set(widened.location, widened);
  }

  /** `role` says which part of the tag holds the name, for the error message. */
  state(name: string, role: string): string {
    try {
      return resolveState(this.scope, name.trim());
    } catch (error) {
      if (!(error instanceof RaylineError)) throw error;
      throw badOutput(`${error.message} (the ${role})`, error.hint ?? "Correct the name");
    }
  }

  requiredState(tag: Tag, attribute: string): string {
    const name = tag.attributes.get(attribute)?.trim();
    if (name) return this.state(name, `${attribute} of <${tag.name}>`);
    const reject = attribute === "return" && TAG_CONTENT[tag.name] === "locator"
      ? refusal
      : badOutput;
    throw reject(
      `The <${tag.name}> tag has no ${attribute} attribute`,
      `Say where to go on, as in <${tag.name} ${attribute}="STATE">`,
    );
  }

  /** The state that a tag's content names, here or in another workflow. */
  async target(tag: Tag): Promise<Destination> {
    const target = tag.content.trim();
    if (TAG_CONTENT[tag.name] === "locator") return await this.#enter(tag, target);
    return { state: this.state(target, `target of <${tag.name}>`) };
  }

  render(text: string, variables = this.#context.variables): string {
    this.#insertedChars += insertedChars(text, variables);
    if (this.#insertedChars <= MAX_INSERTED_CHARS) return render(text, variables);
    throw badOutput(
      `The placeholders in input stand for more than ${MAX_INSERTED_CHARS / MiB} MiB`,
      "Put bulky data in a file and pass its path",
    );
  }

  async #enter(tag: Tag, locator: string): Promise<Destination> {
    const { isPinned, source } = this.#context;
    const open = (location: string): Promise<Scope> => this.#open(location);
    try {
      const from = { scope: this.scope, isPinned };
      const { scope, state } = await openLocator(locator, from, open, source);
      const { location } = scope;
      const isKnown = scope === await open(location) &&
        (this.#toPin.has(location) || isPinned(location));
      if (!isKnown) this.#toPin.set(location, scope);
      const { queue } = this.#context;
      return { scope: location, locator, state, ...queue && { queue } };
    } catch (error) {
      if (!(error instanceof RaylineError || error instanceof Deno.errors.NotCapable)) throw error;
      throw refusal(`The <${tag.name}> tag cannot enter ${quote(locator)}`, explain(error));
    }
  }

  async #open(location: string): Promise<Scope> {
    if (location === this.scope.location) return this.scope;
    const scope = this.#toPin.get(location) ?? this.#opened.get(location) ??
      await this.#context.open(location);
    this.#opened.set(location, scope);
    return scope;
  }
}
