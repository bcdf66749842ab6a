/** More keys of `[raymond.serve]`. */
export const RECORD_CONFIG = {};
