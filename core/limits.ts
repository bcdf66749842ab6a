// The bounds that more than one folder relies on. docs/limits.md lists every limit.

export const KiB = 1024;
export const MiB = 1024 * KiB;

/** A tag's content, a print, or what a script writes to RAY_OUTPUT. */
export const MAX_PAYLOAD_BYTES = 16 * MiB;
