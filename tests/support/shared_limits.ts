import { SharedLimits } from "../../core/base/shared_limits.ts";

/** A daemon's options, from the `[limit.NAME]` tables that its config would have. */
export const withLimits = (tables) => ({ engineConfig: { limits: SharedLimits.parse(tables) } });
