/** A workflow cannot go on with the data that it has met, and no retry would help. */
export class DataError extends Error {}
