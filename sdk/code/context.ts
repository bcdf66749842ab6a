// A workflow function's `ctx`. It gives each call a key, and hands it to the replay.

import { jsonSchemaOf } from "../builder/schema.ts";
import { snakeCase, toWire } from "../casing.ts";
import type { WorkflowContext } from "../types/code.ts";
import type { Call, Replay } from "./replay.ts";

const NAME = /^[\p{L}\p{N}_][\p{L}\p{N}_ .:@-]{0,127}$/u;
const DEFAULT_CONCURRENCY = 8;

/** The keys of its calls start with `prefix`, which for a map's item is as in `docs[3]/`. */
export function createContext(replay: Replay, runId: string, prefix = ""): WorkflowContext {
  const counts = new Map<string, number>();

  function keyOf(name: string): string {
    replay.beforeCall(prefix, name);
    if (typeof name !== "string" || !NAME.test(name)) {
      replay.refuse(
        `${JSON.stringify(String(name).slice(0, 130))} cannot name a call. ` +
          "Use up to 128 letters, digits, spaces and _ . : @ -",
      );
    }
    const count = (counts.get(name) ?? 0) + 1;
    counts.set(name, count);
    return count === 1 ? prefix + name : `${prefix}${name}#${count}`;
  }

  function call(kind: Call["kind"], name: string, options: object = {}, work?: Call["work"]) {
    const key = keyOf(name);
    if (kind === "step" && typeof work !== "function") {
      replay.refuse(`step "${key}" needs a function, as in ctx.step("${name}", () => …)`);
    }
    const fields = Object.fromEntries(
      Object.entries(options).filter(([, value]) => value !== undefined)
        .map(([name, value]) => [snakeCase(name), name === "retry" ? toWire(value) : value]),
    );
    return replay.ask({ kind, key, fields, work }) as Promise<never>;
  }

  return {
    runId,
    step: (name, work, options) => call("step", name, options, work),
    sleep: (name, options) => call("sleep", name, options),
    waitFor: (name, options) => call("wait", name, options),
    ask: (name, question) =>
      call("ask", name, { ...question, schema: jsonSchemaOf(question?.schema, "schema") }),
    call: (name, options) =>
      call("call", name, {
        ...options,
        definition: Object(options?.definition).id ?? options?.definition,
      }),
    map(name, items, each, { concurrency = DEFAULT_CONCURRENCY } = {}) {
      const key = keyOf(name);
      if (!(concurrency >= 1)) replay.refuse(`map "${key}" needs a concurrency of at least 1`);
      const tasks = Array.from(
        items,
        (item, index) => () => each(createContext(replay, runId, `${key}[${index}]/`), item, index),
      );
      const results = runEach(replay, tasks, concurrency);
      results.catch(() => {});
      return results;
    },
  };
}

/** Throws only when no task is under way, so that a `catch` can undo all that they did. */
async function runEach<Output>(
  replay: Replay,
  tasks: (() => Output | Promise<Output>)[],
  concurrency: number,
): Promise<Output[]> {
  const results: Output[] = [];
  const thrown: unknown[] = [];
  const cancelBefore = replay.cancel;
  let next = 0;
  async function takeTurns(): Promise<void> {
    while (next < tasks.length && thrown.length === 0) {
      const index = next++;
      try {
        results[index] = await tasks[index]!();
      } catch (error) {
        replay.noteThrown(error);
        thrown.push(error);
      }
      // An item that catches everything must not turn the rest of the list into a clean-up.
      if (replay.cancel !== cancelBefore) thrown.push(replay.cancel);
    }
  }
  await Promise.all(Array.from({ length: Math.min(concurrency, tasks.length) }, takeTurns));
  if (thrown.length > 0) throw thrown[0];
  return results;
}
