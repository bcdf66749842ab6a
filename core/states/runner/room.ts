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
  /** Puts another process under the step's confinement, with no network. */
  admit(slot: Slot): Slot;
  scratchDir: string;
  /** Clears up once the step is over. */
  leaveAfter(running: Promise<StepReport>): Promise<StepReport>;
}

/** `backend` is set for a prompt. */
export function roomFor(around: Surroundings, step: Step, slot: Slot, backend?: string): Room {
  const sandbox = around.sandbox ?? step.settings.sandbox;
  if (!sandbox) {
    return {
      slot,
      admit: (other) => other,
      scratchDir: around.scratchDir,
      leaveAfter: (running) => running,
    };
  }
  const { pool, engine, env } = around;
  const scratchDir = join(around.scratchDir, String(step.attempt.id));
  // Not inside the scratch folder, where the step could swap it for a link.
  const agentDir = `${scratchDir}.agent`;
  const folders = backend === undefined ? [scratchDir] : [scratchDir, agentDir];
  for (const folder of folders) Deno.mkdirSync(folder, { recursive: true, mode: 0o700 });
  const { workflows = [], secrets = [] } = around.guarded?.() ?? {};
  const scene: Scene = {
    step,
    sandbox,
    env,
    backend,
    scratchDir,
    agentDir,
    scopes: pinnedScopes(engine.store, step.attempt.runId),
    workflows,
    secrets: [pool.poolDir, ...secrets],
  };
  const absent = pathsToKeepAbsent(scene);
  const mounts = mountsFor(scene);
  return {
    slot: confine(slot, sandbox, mounts, backend !== undefined || sandbox.network),
    admit: (other) => confine(other, sandbox, mounts, false),
    scratchDir,
    async leaveAfter(running) {
      let planted: string | undefined;
      const report = await running.finally(() => {
        [planted] = absent.filter((path) => setAside(path, `${path}.refused-${step.startedMs}`));
        for (const folder of folders) removeIfThere(folder);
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
