// The bounds that more than one folder relies on. docs/limits.md lists every limit.

export const KiB = 1024;
export const MiB = 1024 * KiB;

/** A tag's content, a print, or what a script writes to RAY_OUTPUT. */
export const MAX_PAYLOAD_BYTES = 16 * MiB;

/** The most that Claude Code accepts, which is more than any model's context holds. */
export const MAX_PROMPT_BYTES = 10 * MiB;

/** A request's body, and so any one value of a step run. */
export const MAX_BODY_BYTES = 32 * MiB;

/** All the results of a step run. A lease may carry them, and V8's longest string is 512 Mi. */
export const MAX_RESULTS_BYTES = 256 * MiB;

/** A task folder, or a workflow's folder, that goes to a worker on another machine. */
export const MAX_SENT_FILES = 10_000;
export const MAX_SENT_BYTES = 1024 * MiB;

export const DAY_MS = 24 * 60 * 60 * 1000;
export const MAX_DURATION_MS = 3650 * DAY_MS;

/** The length of an id, an event's name, a key and the like. */
export const MAX_NAME_CHARS = 4096;

/** How many steps back the cause of a step's input is traced. */
export const MAX_CAUSE_DEPTH = 32;

/** How long after a run's end its debug output stays, and a worktree that was kept. */
export const DEBUG_OUTPUT_MS = 14 * DAY_MS;
