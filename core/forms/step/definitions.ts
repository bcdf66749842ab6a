import { parsedBody } from "../../engine/definitions.ts";
import type { VersionKey } from "../../store/definitions.ts";
import type { Run } from "../../store/runs.ts";
import type { Store } from "../../store/store.ts";
import { Body } from "./language/body.ts";

export const bodyOf: (store: Store, key: VersionKey) => Body = parsedBody("step", Body);

export function bodyOfRun(store: Store, run: Run): Body {
  return bodyOf(store, {
    project: run.project,
    id: run.definitionId,
    version: run.definitionVersion,
  });
}
