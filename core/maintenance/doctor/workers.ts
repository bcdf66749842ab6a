import { rfc3339 } from "../../base/clock.ts";
import type { Store } from "../../store/store.ts";
import { noWorkerCause, noWorkerFix } from "../../views/no_worker.ts";
import type { Finding } from "./finding.ts";

/** Only a running daemon knows its workers, so this gives what it last stored. */
export function* checkWorkers(store: Store): Generator<Finding> {
  for (const version of store.unservedVersions.all.all()) {
    const since = `Its runs in the project ${version.project} wait, since ${
      rfc3339(version.sinceMs)
    }`;
    yield {
      status: "warn",
      message: `${noWorkerCause(version, version.stepKey)}. ${since}`,
      fix: noWorkerFix(store, version),
    };
  }
}
