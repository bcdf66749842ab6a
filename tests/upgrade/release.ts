// The last release, built from git history into dist/. `deno task upgrade` tests against it.

import { existsSync } from "node:fs";
import { inRepository } from "../support/ray.ts";

const COMMIT = "f19e6f6";

export const inRelease = (path) => inRepository(`dist/release-${COMMIT}/${path}`);

/** Options for a project's `spawn` and `serve` that run the release. */
export const OLD = { program: inRelease("dist/ray") };

if (!existsSync(OLD.program)) {
  // Today's build has already compressed Deno, which is most of the work.
  const script = `set -eo pipefail; mkdir -p "$1/dist"; git archive ${COMMIT} | tar -xC "$1"
    cp dist/deno-*.gz "$1/dist"; cd "$1"; deno task -q portable`;
  const { success } = await new Deno.Command("bash", {
    args: ["-c", script, "bash", inRelease("")],
    cwd: inRepository(""),
  }).spawn().status;
  if (!success) {
    throw new Error(`Cannot build ${COMMIT}. In a shallow clone: git fetch --unshallow`);
  }
}

export const oldSdk = await import(inRelease("dist/sdk.js"));
