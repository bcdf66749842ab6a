import { BoundedCache } from "../../../base/bounded_cache.ts";
import { DataError } from "../../../base/expressions/data_error.ts";
import { follow, type Path, type Reader, render } from "../../../base/expressions/path.ts";
import { holds, type Predicate, WORK_PER_MS } from "../../../base/expressions/predicate.ts";
import { type Json, type JsonObject, MAX_JSON_DEPTH, nestsDeeper } from "../../../base/json.ts";
import { MAX_BODY_BYTES, MiB } from "../../../base/limits.ts";
import { runValue } from "../../../engine/runs.ts";
import type { Opening, Run } from "../../../store/runs.ts";
import type { Store } from "../../../store/store.ts";
import { allResults, checkResultsFit, resultOfNode } from "../results.ts";
import { nodeIdOf } from "../step_key.ts";

/** What one command may render for a run, or a foreach for all its items. */
const MAX_RENDERED_CHARS = 4 * MAX_BODY_BYTES;
const MAX_GUARD_MS = 1000;
/** Child runs can nest each other's values without limit, which would overflow the stack. */

/**
 * By run, what a foreach had loaded when it last wrote a slice of its items, so that its
 * list is not parsed again for each. It is held weakly, since the run may end before the next one.
 */
const suspended = new WeakMap<Store, BoundedCache<WeakRef<RunData>>>();
const MAX_SUSPENDED = 1000;

/** What a run's paths read, during one command. Only what a path names is loaded, and once. */
export class RunData {
  readonly #store: Store;
  readonly #run: Run;
  #results = new Map<string, JsonObject | undefined>();
  #input?: { value: Json | undefined };
  #renderedChars = 0;
  #guardMs = 0;

  constructor(store: Store, run: Run) {
    this.#store = store;
    this.#run = run;
  }

  get input(): Json | undefined {
    return (this.#input ??= { value: runValue(this.#store, this.#run.id, "input") }).value;
  }

  get renderedChars(): number {
    return this.#renderedChars;
  }

  /** Keeps what was loaded for the command that will `resume`, and gives the totals so far. */
  suspend(): Pick<Opening, "renderedChars" | "guardMs"> {
    const kept = suspended.get(this.#store) ?? new BoundedCache(MAX_SUSPENDED);
    suspended.set(this.#store, kept);
    kept.forget(this.#run.id);
    kept.get(this.#run.id, () => new WeakRef(this));
    return { renderedChars: this.#renderedChars, guardMs: this.#guardMs };
  }

  resume({ renderedChars, guardMs }: Opening): void {
    const earlier = suspended.get(this.#store)?.get(this.#run.id, () => new WeakRef(this)).deref();
    if (earlier) [this.#input, this.#results] = [earlier.#input, earlier.#results];
    this.#renderedChars = renderedChars;
    this.#guardMs = guardMs;
  }

  result(nodeId: string): JsonObject | undefined {
    if (!this.#results.has(nodeId)) {
      this.#results.set(nodeId, resultOfNode(this.#store, this.#run.id, nodeId));
    }
    return this.#results.get(nodeId);
  }

  /** Of a node, a branch or an iteration. */
  setResult(key: string, value: JsonObject): void {
    this.#store.results.set.run({ runId: this.#run.id, key, value });
    checkResultsFit(this.#store, this.#run.id);
    this.#results.delete(nodeIdOf(key));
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

  /** A foreach asks once an item, so the work is bounded for all of them together. */
  holds(predicate: Predicate, locals?: JsonObject): boolean {
    return holds(predicate, this.reader(locals), (work) => {
      if ((this.#guardMs += work / WORK_PER_MS) <= MAX_GUARD_MS) return;
      throw new DataError(
        `its guards take over ${MAX_GUARD_MS} ms in all. Test less, or test it in a step`,
      );
    });
  }

  /** A small template can repeat a large value without end, so what it reads is counted. */
  render(template: Json, locals?: JsonObject): Json | undefined {
    const read = this.reader(locals);
    let chars = this.#count(0, template);
    return render(template, (path) => {
      const value = read(path);
      if (nestsDeeper(value, MAX_JSON_DEPTH)) {
        throw new DataError(`it reads a value that nests over ${MAX_JSON_DEPTH} deep`);
      }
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
    const most = `${MAX_BODY_BYTES / MiB} MiB each or ${MAX_RENDERED_CHARS / MiB} MiB in all`;
    throw new DataError(
      `its templates render to more than ${most}. Pass less, or pass an address`,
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
