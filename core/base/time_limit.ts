import { createContext, Script } from "node:vm";

/** How long users' regexes and schemas may keep the event loop. */
export const TIME_LIMIT_MS = 500;

let guard: { context: { work?: () => unknown }; script: Script } | undefined;

/** Gives the result of `work`, or `undefined` if that was cut off. It must change nothing. */
export function withinTimeLimit<T>(work: () => T): { value: T } | undefined {
  guard ??= { context: createContext({}), script: new Script("work()") };
  guard.context.work = work;
  try {
    return { value: guard.script.runInContext(guard.context, { timeout: TIME_LIMIT_MS }) };
  } catch (error) {
    if ((error as { code?: string }).code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return undefined;
    throw error;
  } finally {
    guard.context.work = undefined;
  }
}
