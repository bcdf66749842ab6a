// The nodes that the promises write their workflows in, which each form translates.
// A sleep, a wait, an ask or a parallel needs a node after it.

export const MINUTE = 60_000;

/** `options` are `retry`, `effect`, `limit` and `timeoutMs`. A task runs code, and spends nothing. */
export const task = (id, options) => ({ id, kind: "task", ...options });
/** As a task, but it calls a model. */
export const agent = (id, options) => ({ id, kind: "agent", ...options });

export const sleep = (ms) => ({ id: "nap", kind: "sleep", ms });
/** Waits for the event "go" with the key "k". `onTimeout` is "fail" or "continue". */
export const wait = (onTimeout = "fail") => (
  { id: "gate", kind: "wait", timeoutMs: MINUTE, onTimeout }
);
/** Asks "Go?", with the choices "yes" and "no". Its output is the comment. */
export const ask = (onTimeout = "fail") => (
  { id: "approve", kind: "ask", timeoutMs: MINUTE, onTimeout }
);
export const parallel = (...branches) => ({ id: "both", kind: "parallel", branches });
export const child = (id, workflow) => ({ id, kind: "child", workflow });

/** A retry policy with no backoff. */
export const attempts = (count) => ({ max_attempts: count, initial_ms: 0 });
