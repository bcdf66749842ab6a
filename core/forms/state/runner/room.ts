// Where a step runs: in the open, or confined with a scratch folder that no other step shares.

import { join } from "node:path";
import { confine } from "../../../worker/sandbox/confinement.ts";
import type { Slot } from "../../../worker/processes/process.ts";
import { survey } from "../../../worker/sandbox/survey.ts";
import { removeIfThere } from "../../../base/files.ts";
import { pinnedScopes } from "../pins.ts";
import type { Surroundings } from "./execute.ts";
import { mountsFor, realPathOf, type Scene } from "../../../worker/sandbox/mounts.ts";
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
export async function roomFor(
  around: Surroundings,
  step: Step,
  slot: Slot,
  backend?: string,
): Promise<Room> {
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
  const givenDir = `${scratchDir}.given`;
  const folders = [scratchDir, givenDir, ...backend === undefined ? [] : [agentDir]];
  for (const folder of folders) Deno.mkdirSync(folder, { recursive: true, mode: 0o700 });
  const { workflows = [], secrets = [] } = around.guarded?.() ?? {};
  const scene: Scene = {
    step,
    sandbox,
    env,
    scratchDir,
    givenDir,
    scopes: pinnedScopes(engine.store, step.attempt.runId),
    workflows,
    secrets: [pool.poolDir, ...secrets],
  };
  const found = await survey({
    ...{ env, backend, agentDir, givenDir },
    workDir: realPathOf(step.settings.launchDir),
    writable: sandbox.write.map(realPathOf),
    cwd: step.agent.place.cwd,
  });
  const layout = { mounts: mountsFor(scene, found.mounts), variables: found.variables };
  return {
    slot: confine(slot, sandbox, layout, backend !== undefined || sandbox.network),
    admit: (other) => confine(other, sandbox, layout, false),
    scratchDir,
    async leaveAfter(running) {
      let planted: string | undefined;
      const report = await running.finally(async () => {
        [planted] = await found.undoChanges(`.refused-${step.startedMs}`);
        for (const folder of folders) removeIfThere(folder);
      });
      if (!planted) return report;
      const message = `a confined step may not create or replace ${planted}, so it was renamed. ` +
        "Create it yourself if it is wanted";
      return { ...report, outcome: { kind: "blocked", reason: "validation_error", message } };
    },
  };
}
