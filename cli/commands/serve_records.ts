import type { MaintenanceOptions } from "../../core/maintenance/maintenance.ts";
import { type FlagValues, numberFlag } from "../flags.ts";
import type { Config } from "../project/config.ts";
import { RetentionDays } from "../values.ts";

export const RETENTION_FLAGS = {
  "retention-days": numberFlag(
    "DAYS",
    "delete ended runs and traces after this long (default: keep them)",
    RetentionDays,
  ),
  "audit-retention-days": numberFlag(
    "DAYS",
    "delete the audit log's rows after this long (default: keep them)",
    RetentionDays,
  ),
};

export function maintenanceOptions(
  config: Config,
  flags: FlagValues<typeof RETENTION_FLAGS>,
): MaintenanceOptions {
  const ofProjects = Object.entries(config.project ?? {})
    .flatMap(([name, { retention_days: days }]) => days ? [[name, days] as const] : []);
  return {
    retention: {
      days: flags["retention-days"] ?? config.serve?.retention_days,
      auditDays: flags["audit-retention-days"] ?? config.serve?.audit_retention_days,
      daysByProject: new Map(ofProjects),
    },
  };
}
