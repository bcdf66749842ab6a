// A store whose commands may be undone: one alone, by its savepoint, or all of a lost commit.
//
// What was undone must leave no trace, also not in a cache. So with `skipsUndone` such commands
// never run at all, and the simulation must tell the same story.

import { RaylineError } from "../../core/base/errors.ts";

const REHEARSED_ODDS = 0.2;
const UNDONE_ODDS = 0.03;

/** `offTheRecord` runs work without using up the ids and the turns of the work that stays. */
export function unreliableDisk(engine, { fate, skipsUndone, offTheRecord }) {
  const { store, command } = engine;
  const { transact } = store;
  const unsettled = [];
  let isRough = false;
  let isLosingCommit = false;
  let undoesNext = false;

  function runInVain(work) {
    try {
      return skipsUndone ? undefined : offTheRecord(work);
    } catch (error) {
      if (!(error instanceof RaylineError)) throw error;
    }
  }

  function undone(work) {
    runInVain(work);
    throw new RaylineError({ code: "store_busy", message: "the command was undone" });
  }

  store.transact = (work) => {
    const done = transact(
      undoesNext ? () => undone(work) : isLosingCommit ? () => runInVain(work) : work,
    );
    undoesNext = false;
    unsettled.push(done.catch(() => {}));
    return done;
  };

  // A rehearsal fills every cache with the very rows that the command is about to read.
  engine.command = (decide) => {
    if (isRough && fate.chance(REHEARSED_ODDS)) {
      undoesNext = true;
      command(decide).catch(engine.report);
    }
    undoesNext = isRough && fate.chance(UNDONE_ODDS);
    return command(decide);
  };

  return {
    /** The commands that `act` gives share a commit. Resolves when the store is idle again. */
    async commit(act, trouble = {}) {
      ({ isRough = false, isLosingCommit = false } = trouble);
      const acting = act();
      if (isLosingCommit) unsettled.push(transact(failAsSqliteDoes).catch(() => {}));
      isRough = isLosingCommit = false;
      while (unsettled.length > 0) {
        await Promise.all(unsettled.splice(0));
        await new Promise((resolve) => setImmediate(resolve));
      }
      return await acting;
    },
  };
}

function failAsSqliteDoes() {
  throw Object.assign(new Error("disk I/O error"), { code: "ERR_SQLITE_ERROR" });
}
