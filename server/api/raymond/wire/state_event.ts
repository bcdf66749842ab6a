import { rfc3339 } from "../../../../core/base/clock.ts";
import type { JsonObject } from "../../../../core/base/json.ts";
import { stateEventOf } from "../../../../core/forms/state/events.ts";
import type { Entry } from "../../../../core/store/journal.ts";

const INITIALISMS = new Set(["id", "usd", "ms", "json"]);

/** A journal row as Raymond's event, unless it is one of the engine's own. */
export function stateEventToWire(entry: Entry): JsonObject | undefined {
  if (!stateEventOf(entry)) return undefined;
  const fields = Object.entries(entry.payload).map(([name, value]) => [pascalCase(name), value]);
  return { type: entry.kind, ...Object.fromEntries(fields), Timestamp: rfc3339(entry.atMs) };
}

function pascalCase(name: string): string {
  return name.split("_")
    .map((word) =>
      INITIALISMS.has(word) ? word.toUpperCase() : word.charAt(0).toUpperCase() + word.slice(1)
    )
    .join("");
}
