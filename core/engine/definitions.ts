import { RaylineError } from "../base/errors.ts";
import type { VersionKey } from "../store/definitions.ts";
import type { Store } from "../store/store.ts";

/** That version if it is stored, or the highest if none is named. */
export function findVersion(
  store: Store,
  project: string,
  id: string,
  named: number | undefined,
): VersionKey | undefined {
  const version = named ?? store.definitions.highest.one({ project, id }).version;
  if (version === undefined) return undefined;
  const key = { project, id, version };
  return named === undefined || store.definitions.hashOf.get(key) ? key : undefined;
}

export function definitionNotFound(
  project: string,
  id: string,
  version: number | undefined,
): RaylineError {
  const which = version ? ` version ${version}` : "";
  return new RaylineError({
    code: "not_found",
    message: `definition "${id}"${which} not found in project "${project}"`,
    hint: "Start a worker that registers it, or POST it to /v1/api/definitions. " +
      "GET /workflows lists the ids of state workflows",
  });
}
