/** More keys of `[raymond.serve]`. */
export const TRACE_CONFIG = {};
