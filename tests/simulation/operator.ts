// Retries and forks runs as the API does, and resumes them as the command line does. All read the
// run and its files first and commit later, so anything may happen to the run in between.

import { RaylineError } from "../../core/base/errors.ts";
import { DAY_MS } from "../../core/base/limits.ts";
import { startFork } from "../../core/commands/fork.ts";
import { retryRun } from "../../core/commands/retry.ts";
import { getRun, reopenRun } from "../../core/engine/runs.ts";

const MAX_FORKS = 2;
const NO_CEILINGS = { maxSteps: 1e6, maxCostUsd: 1e6, timeoutMs: 300 * DAY_MS };

export function createOperator(world) {
  const { dice, ledger, log, command, rows } = world;
  /** What has been read and waits to commit. */
  const ready = [];

  const unfinishedRoots = () =>
    rows(`SELECT id, form, status FROM runs WHERE parent_id IS NULL AND status != 'succeeded'
      ORDER BY ordinal`);

  /** Resolves when `operation` has given its command, or was refused before that. */
  async function holdBack(name, operation, onAcknowledged) {
    const given = Promise.withResolvers();
    const heldCommand = (decide) =>
      new Promise((resolve) => {
        ready.push(async () => {
          const { isAcknowledged, value } = await command(name, decide);
          if (!isAcknowledged) return;
          onAcknowledged?.(value);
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

  /** A step run is forked at the start of a node, and the others at any step that has begun. */
  function fork() {
    const step = dice.pick(rows(`SELECT run_id, iif(form = 'step', node_id, step_key) AS at
      FROM attempts JOIN runs ON runs.id = run_id
      WHERE started_ms IS NOT NULL AND kind != 'function' ORDER BY attempts.id`));
    if (!step || ledger.forks.size >= MAX_FORKS) return;
    const [{ run_id: originalId, at }, isForced] = [step, dice.chance(0.3)];
    const request = async (engine) => {
      const original = getRun(engine.store, originalId);
      const prepared = await engine.forms[original.form].prepareFork(engine.store, original, {
        at,
      });
      // No state here has any files.
      await startFork(engine, original, { ...prepared, files: undefined }, { isForced });
    };
    const name = `fork ${originalId} at ${at}${isForced ? " by force" : ""}`;
    return holdBack(name, request, ([{ id }]) => ledger.forked(id, { originalId, at, isForced }));
  }

  return {
    unfinishedRoots,
    isBusy: () => unfinishedRoots().length > 0,
    async prepare(isCalm, isStill) {
      if (isCalm) {
        // A live run may have paused agents, but it is dear to ask while it still moves.
        const stopped = unfinishedRoots().filter(({ status }) => isStill || status !== "running");
        for (const { id } of stopped) await retry(id, { force: true, ...NO_CEILINGS });
        return;
      }
      if (world.hasForks && dice.chance(0.06)) return await fork();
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
