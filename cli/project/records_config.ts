import { RetentionDays } from "../values.ts";

/** More keys of `[raymond.serve]`. */
export const RECORD_CONFIG = { retention_days: RetentionDays };
