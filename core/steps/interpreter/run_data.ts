import { runValue } from "../../engine/runs.ts";
import type { Json, JsonObject } from "../../json.ts";
import { MAX_BODY_BYTES, MiB } from "../../limits.ts";
import type { Run } from "../../store/runs.ts";
import type { Store } from "../../store/store.ts";
import { follow, type Path, type Reader } from "../language/path.ts";
import { render } from "../language/template.ts";
import { Unworkable } from "../language/unworkable.ts";
import { allResults } from "../results.ts";

/** What one command may render for a run, such as the inputs of all a foreach's items. */
const MAX_RENDERED_CHARS = 4 * MAX_BODY_BYTES;

/** What a run's paths read, during one command. Only what a path names is loaded, and once. */
export class RunData {
  readonly #store: Store;
  readonly #run: Run;
  readonly #results = new Map<string, JsonObject | undefined>();
  #input?: { value: Json | undefined };
  #renderedChars = 0;

  constructor(store: Store, run: Run) {
    this.#store = store;
    this.#run = run;
  }

  get input(): Json | undefined {
    return (this.#input ??= { value: runValue(this.#store, this.#run.id, "input") }).value;
  }

  result(nodeId: string): JsonObject | undefined {
    if (!this.#results.has(nodeId)) {
      this.#results.set(
        nodeId,
        this.#store.results.ofNode.get({ runId: this.#run.id, nodeId })?.value,
      );
    }
    return this.#results.get(nodeId);
  }

  setResult(nodeId: string, value: JsonObject): void {
    this.#store.results.set.run({ runId: this.#run.id, nodeId, value });
    this.#results.set(nodeId, value);
  }

  /** Lets paths read a result that is not stored, for the rest of this command. */
  showResult(nodeId: string, value: JsonObject | undefined): void {
    this.#results.set(nodeId, value);
  }

  /** `locals` are the roots that only a member has, such as `item`. */
  reader(locals: JsonObject = {}): Reader {
    return ([root, ...rest]: Path) => {
      if (root === "input") return follow(this.input, rest);
      if (root === "run") return follow(this.#facts(), rest);
      if (root !== "steps") return follow(locals, [root ?? "", ...rest]);
      const [nodeId, ...within] = rest;
      return nodeId === undefined
        ? allResults(this.#store, this.#run.id)
        : follow(this.result(String(nodeId)), within);
    };
  }

  /** A small template can repeat a large value without end, so what it reads is counted. */
  render(template: Json, locals?: JsonObject): Json | undefined {
    const read = this.reader(locals);
    let chars = this.#count(0, template);
    return render(template, (path) => {
      const value = read(path);
      chars = this.#count(chars, value);
      return value;
    }) ?? undefined;
  }

  #count(before: number, value: Json): number {
    const chars = JSON.stringify(value).length;
    this.#renderedChars += chars;
    if (before + chars <= MAX_BODY_BYTES && this.#renderedChars <= MAX_RENDERED_CHARS) {
      return before + chars;
    }
    throw new Unworkable(
      `its templates render to more than ${MAX_BODY_BYTES / MiB} MiB each or ${
        MAX_RENDERED_CHARS / MiB
      } MiB ` +
        "in all. Pass less, or pass an address",
    );
  }

  #facts(): JsonObject {
    const { id, project, definitionId, definitionVersion } = this.#run;
    return {
      run_id: id,
      project,
      definition_id: definitionId,
      definition_version: definitionVersion,
    };
  }
}
