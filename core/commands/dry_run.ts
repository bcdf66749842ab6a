import type { Actor } from "../base/actor.ts";
import type { Engine, Tx } from "../engine/engine.ts";

class Undo<Result> extends Error {
  constructor(readonly result: Result) {
    super("dry run");
  }
}

/** A dry run makes the change and undoes it, so it cannot differ from the real one. */
export function commandOrDryRun<Result>(
  engine: Engine,
  { by, isDryRun }: { by: Actor; isDryRun?: boolean },
  decide: (tx: Tx) => Result,
): Promise<Result> {
  if (!isDryRun) return engine.command(decide, by);
  return engine.command((tx) => {
    throw new Undo(decide(tx));
  }, by).catch((error: unknown) => {
    if (error instanceof Undo) return error.result as Result;
    throw error;
  });
}
