// How a turn is priced while its agent has not said what it cost.

/** Output is counted only as a request ends, so until then it is guessed from its length. */
export const CHARS_PER_TOKEN = 4;
/** Each new guess costs a commit. */
export const GUESS_STEP_TOKENS = 500;
