/**
 * Since when this thread has been blocked on PostgreSQL, or 0. It is in shared memory, so that the
 * thread that owns the port can read it meanwhile.
 */
export const blockedSince = new Float64Array(new SharedArrayBuffer(8));
