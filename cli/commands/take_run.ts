import { join } from "node:path";
import { explain, RaylineError } from "../../core/base/errors.ts";
import { type Pool, storeFilesOf } from "../../core/base/pool.ts";
import { createRuntime, fileNameOf, type Runtime } from "../../core/runtime.ts";
import { tryLock } from "../../core/store/lock.ts";
import type { Store } from "../../core/store/store.ts";
import type { Config } from "../project/config.ts";
import { daemonPool } from "../project/daemon_pool.ts";
import type { Project } from "../project/project.ts";
import { warn } from "../terminal/output.ts";

/** A runtime for this run alone, which no other process can take while this one lives. */
export function takeRun(
  { project, pool, store, config }: { project: Project; pool: Pool; store: Store; config: Config },
  runId: string,
): Runtime {
  const lock = tryLock(join(pool.poolDir, "locks", fileNameOf(runId)));
  if (!lock) {
    throw new RaylineError({
      code: "conflict",
      message: `Run "${runId}" is being executed by another ray process`,
      hint: "Wait for that one, or stop it first",
    });
  }
  const runtime = createRuntime({
    pool,
    store,
    onlyRunId: runId,
    tuning: config.max_prompts ? { maxPrompts: config.max_prompts } : {},
    guarded: () => ({
      workflows: [],
      secrets: [project.homeDir, ...storeFilesOf(daemonPool(project, config))],
    }),
    report: (error) => warn(explain(error)),
  });
  return {
    ...runtime,
    async [Symbol.asyncDispose]() {
      using _ = lock;
      await runtime[Symbol.asyncDispose]();
    },
  };
}
