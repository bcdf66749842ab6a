import type { Store } from "../store/store.ts";
import type { Tracing } from "../traces/tracing.ts";

/** Shrinks a pool's files and wipes them. Resolves with false if that must be done again. */
export async function compactStores(
  store: Store | undefined,
  traces: Pick<Tracing, "compact"> | undefined,
  signal: AbortSignal,
): Promise<boolean> {
  const unwiped = store?.upkeep.unwiped.get();
  const areWiped = ![
    await store?.upkeep.file.compact(signal),
    await traces?.compact(signal),
  ].includes(false);
  if (areWiped && unwiped) store?.commitDeletion(() => store.upkeep.noteWiped.run(unwiped));
  return areWiped;
}
