// A worker keeps the results that it has been sent, and names them in its claims, so that a lease
// carries only what is new. Without that, each item of a foreach would bring the whole list again.

import type { JsonObject } from "../../core/base/json.ts";
import { parseExactly, type ParseJson, toJson } from "../json.ts";
import type { Lease } from "./lease.ts";

const MAX_RUNS = 256;
/** The run that was served last is kept whatever its size. */
const MAX_CHARS = 64 * 1024 * 1024;
/** Smaller results are cheaper to receive again than to list in every claim. */
const MIN_CACHED_CHARS = 1024;

/** A node's result, or that of one of its branches or iterations. */
interface Row {
  revision: number;
  branchId?: string;
  iteration?: string;
  json: string;
}

type NodeResult = { status: string; output?: unknown; [member: string]: unknown };

/** What this worker has of one run's results. Rows are only ever added. */
class RunResults {
  revision = 0;
  chars = 0;
  readonly #rowsByNode = new Map<string, Row[]>();

  add(changes: Lease["new_results"] = []): void {
    for (const { key, revision, value } of changes) {
      if (revision <= this.revision) continue;
      const [, nodeId = key, branchId, iteration] = /^(\w+)(?:\/(\w+)|\[(\d+)\])$/.exec(key) ?? [];
      const json = toJson(value);
      const rows = this.#rowsByNode.get(nodeId) ?? [];
      rows.push({ revision, branchId, iteration, json });
      this.#rowsByNode.set(nodeId, rows);
      this.revision = revision;
      this.chars += key.length + json.length;
    }
  }

  /** A handler may change its `prior`, so each gets its own copy of a node when it first reads it. */
  prior(parseJson: ParseJson): JsonObject {
    const { revision } = this;
    const prior = {};
    for (const [nodeId, rows] of this.#rowsByNode) {
      let copy: { value: unknown } | undefined;
      Object.defineProperty(prior, nodeId, {
        enumerable: true,
        configurable: true,
        get: () => (copy ??= { value: assemble(rows, revision, parseJson) }).value,
        set: (value) => copy = { value },
      });
    }
    // So that console.log shows the values, and not the getters.
    const inspect = Symbol.for("nodejs.util.inspect.custom");
    return Object.defineProperty(prior, inspect, { value: () => ({ ...prior }) });
  }
}

/** Gives what the daemon's own `prior` would have held at that revision. */
function assemble(rows: Row[], revision: number, parseJson: ParseJson): NodeResult {
  const latest = new Map<string | undefined, Row>();
  for (const row of rows) {
    if (row.revision <= revision) latest.set(row.branchId ?? row.iteration, row);
  }
  const whole: NodeResult = { status: "succeeded" };
  for (const { branchId, iteration, json } of latest.values()) {
    const result = parseJson(json) as NodeResult;
    if (branchId !== undefined) whole[branchId] = result;
    else if (iteration !== undefined) {
      const outputs = (whole.outputs ??= []) as unknown[];
      while (outputs.length < Number(iteration)) outputs.push(null);
      outputs[Number(iteration)] = result.output ?? null;
    } else return result;
    if (result.status === "failed" || result.status === "timed_out") whole.status = "failed";
  }
  return whole;
}

/** By run id. Each claim keeps its own copy, since the cache may evict a run before the reply. */
export type KnownResults = Map<string, RunResults>;

export class ResultCache {
  /** The run that was served longest ago comes first. */
  readonly #runs: KnownResults = new Map();
  readonly #parseJson: ParseJson;

  constructor(parseJson: ParseJson = parseExactly) {
    this.#parseJson = parseJson;
  }

  known(): KnownResults {
    return new Map(this.#runs);
  }

  /** Call for each lease of a reply in turn, with what its claim named. */
  priorOf({ run_id: runId, new_results }: Lease, known: KnownResults): JsonObject {
    const results = known.get(runId) ?? new RunResults();
    known.set(runId, results);
    results.add(new_results);
    if (results.chars >= MIN_CACHED_CHARS) this.#keep(runId, results);
    return results.prior(this.#parseJson);
  }

  forget(runId: string): void {
    this.#runs.delete(runId);
  }

  clear(): void {
    this.#runs.clear();
  }

  #keep(runId: string, results: RunResults): void {
    this.#runs.delete(runId);
    let chars = results.chars;
    for (const other of this.#runs.values()) chars += other.chars;
    for (const [oldestId, oldest] of this.#runs) {
      if (this.#runs.size < MAX_RUNS && chars <= MAX_CHARS) break;
      this.#runs.delete(oldestId);
      chars -= oldest.chars;
    }
    this.#runs.set(runId, results);
  }
}
