// Retries runs as the API does, and resumes them as the command line does. Both read the
// run and its files first and commit later, so anything may happen to the run in between.

import { RaylineError } from "../../core/base/errors.ts";
import { DAY_MS } from "../../core/base/limits.ts";
import { retryRun } from "../../core/commands/runs.ts";
import { getRun, reopenRun } from "../../core/engine/runs.ts";

const NO_CEILINGS = { maxSteps: 1e6, maxCostUsd: 1e6, timeoutMs: 300 * DAY_MS };

export function createOperator(world) {
  const { dice, ledger, log, command, rows } = world;
  /** What has been read and waits to commit. */
  const ready = [];

  const unfinishedRoots = () =>
    rows(`SELECT id, form FROM runs WHERE parent_id IS NULL AND status != 'succeeded'
      ORDER BY ordinal`);

  /** Resolves when `operation` has given its command, or was refused before that. */
  async function holdBack(name, operation, onAcknowledged) {
    const given = Promise.withResolvers();
    const heldCommand = (decide) =>
      new Promise((resolve) => {
        ready.push(async () => {
          const { isAcknowledged, value } = await command(name, decide);
          if (!isAcknowledged) return;
          onAcknowledged?.();
          resolve(value);
          await done;
        });
        given.resolve();
      });
    const done = operation({ ...world.machine.engine, command: heldCommand });
    await Promise.race([given.promise, done]).catch((error) => {
      if (!(error instanceof RaylineError)) throw error;
      log(`${name}: ${error.message}`);
    });
  }

  function retry(id, { force, ...limits }) {
    const { worker } = world.machine;
    const request = (engine) =>
      retryRun({ runtime: { engine, worker }, shutdown: { refuseIfClosing() {} } }, id, {
        limits,
        isForced: force,
      });
    const name = `retry ${id}${force ? " by force" : ""}`;
    return holdBack(name, request, () => force && ledger.forced(id));
  }

  const resume = (id) =>
    holdBack(`resume ${id}`, async (engine) => {
      const { save } = await engine.forms.state.reload(engine.store, getRun(engine.store, id));
      await engine.command((tx) => {
        save(tx);
        reopenRun(tx, id);
      });
    });

  return {
    unfinishedRoots,
    async prepare(isCalm) {
      if (isCalm) {
        for (const { id } of unfinishedRoots()) await retry(id, { force: true, ...NO_CEILINGS });
        return;
      }
      const root = dice.chance(0.2) && dice.pick(unfinishedRoots());
      if (!root) return;
      if (root.form === "state" && dice.chance(0.2)) return await resume(root.id);
      await retry(root.id, { force: dice.chance(0.3), ...dice.chance(0.4) && NO_CEILINGS });
    },
    forget: () => ready.splice(0),
    actions: [[7, () => ready.shift()?.()]],
    chores: () => ready.splice(0),
  };
}
