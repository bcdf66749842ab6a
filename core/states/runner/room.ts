// Where a step runs: in the open, or confined with a scratch folder that no other step shares.

import { join } from "node:path";
import { confine } from "../../executors/confinement.ts";
import type { Slot } from "../../executors/process.ts";
import { removeIfThere } from "../../files.ts";
import { pinnedScopes } from "../pins.ts";
import type { Surroundings } from "./execute.ts";
import { mountsFor, pathsToKeepAbsent, type Scene } from "./mounts.ts";
import type { Step, StepReport } from "./step.ts";

export interface Room {
  slot: Slot;
  scratchDir: string;
  /** Clears up once the step is over. */
  leaveAfter(running: Promise<StepReport>): Promise<StepReport>;
}

/** `backend` is set for a prompt. */
export function roomFor(around: Surroundings, step: Step, slot: Slot, backend?: string): Room {
  const sandbox = around.sandbox ?? step.settings.sandbox;
  if (!sandbox) return { slot, scratchDir: around.scratchDir, leaveAfter: (running) => running };
  const { pool, engine, env } = around;
  const scratchDir = join(around.scratchDir, String(step.attempt.id));
  Deno.mkdirSync(scratchDir, { recursive: true, mode: 0o700 });
  const { workflows = [], secrets = [] } = around.guarded?.() ?? {};
  const scene: Scene = {
    step,
    sandbox,
    env,
    backend,
    scratchDir,
    scopes: pinnedScopes(engine.store, step.attempt.runId),
    workflows,
    secrets: [pool.poolDir, ...secrets],
  };
  const absent = pathsToKeepAbsent(scene);
  return {
    slot: confine(slot, sandbox, mountsFor(scene), backend !== undefined || sandbox.network),
    scratchDir,
    async leaveAfter(running) {
      let planted: string | undefined;
      const report = await running.finally(() => {
        [planted] = absent.filter((path) => setAside(path, `${path}.refused-${step.startedMs}`));
        removeIfThere(scratchDir);
      });
      if (!planted) return report;
      const message = `a confined step may not create ${planted}, so it was renamed. ` +
        "Create it yourself if it is wanted";
      return { ...report, outcome: { kind: "blocked", reason: "validation_error", message } };
    },
  };
}

function setAside(path: string, to: string): boolean {
  try {
    Deno.renameSync(path, to);
    return true;
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return false;
    throw error;
  }
}
