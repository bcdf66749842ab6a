/** A node cannot go on with the data it has met. Its run fails, whatever `on_error` says. */
export class RunError extends Error {}
