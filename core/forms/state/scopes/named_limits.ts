import type { NamedLimit } from "../../../base/shared_limits.ts";
import type { Scope } from "./scope.ts";

export function namedLimitsOf({ states }: Scope): NamedLimit[] {
  return Object.values(states).flatMap(({ name, limit }) =>
    limit ? { step: name, name: limit } : []
  );
}
