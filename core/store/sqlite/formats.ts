// A store's format is the number of its migrations that it has been through. A change to the tables
// needs a migration of PostgreSQL's too.

import type { Migration } from "./migrate.ts";
import runs from "./migrations/001_runs.sql" with { type: "text" };
import conversationsAndSpend from "./migrations/002_conversations_and_spend.sql" with {
  type: "text",
};
import deploys from "./migrations/003_deploys.sql" with { type: "text" };
import failedSteps from "./migrations/004_failed_steps_and_ticks.sql" with { type: "text" };
import { makePathsRelative } from "./migrations/005_relative_paths.ts";
import explicitMeanings from "./migrations/006_explicit_meanings.sql" with { type: "text" };
import checkpoints from "./migrations/007_checkpoints.sql" with { type: "text" };
import asks from "./migrations/008_asks.sql" with { type: "text" };
import titlesAndSpend from "./migrations/009_titles_and_spend.sql" with { type: "text" };
import people from "./migrations/010_people.sql" with { type: "text" };
import deliveries from "./migrations/011_deliveries.sql" with { type: "text" };
import sharedLimits from "./migrations/012_shared_limits.sql" with { type: "text" };
import { addCodeWorkflows } from "./migrations/013_code_workflows.ts";
import workers from "./migrations/014_workers.sql" with { type: "text" };
import { allowLargeForks } from "./migrations/015_large_forks.ts";
import pendingAudit from "./migrations/016_pending_audit.sql" with { type: "text" };
import longWork from "./migrations/017_long_work.sql" with { type: "text" };
import traces from "./trace_migrations/001_traces.sql" with { type: "text" };
import { addFiltersAndSpend } from "./trace_migrations/002_filters_and_spend.ts";
import { widenSearch } from "./trace_migrations/003_search.ts";
import auditBy from "./trace_migrations/004_audit_by.sql" with { type: "text" };

export const runMigrations = (homeDir: string): Migration[] => [
  runs,
  conversationsAndSpend,
  deploys,
  failedSteps,
  (db) => makePathsRelative(db, homeDir),
  explicitMeanings,
  checkpoints,
  asks,
  titlesAndSpend,
  people,
  deliveries,
  sharedLimits,
  addCodeWorkflows,
  workers,
  allowLargeForks,
  pendingAudit,
  longWork,
];

export const TRACE_MIGRATIONS: Migration[] = [traces, addFiltersAndSpend, widenSearch, auditBy];
