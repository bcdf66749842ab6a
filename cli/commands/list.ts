// `ray --list`, `--recover` and `--status`.

import { RaylineError } from "../../core/base/errors.ts";
import type { Pool } from "../../core/base/pool.ts";
import { loadConfigOrEmpty } from "../project/config.ts";
import { daemonStores } from "../project/database.ts";
import type { Project } from "../project/project.ts";
import { dollars } from "../terminal/output.ts";
import { report } from "../terminal/report.ts";

const loadViews = () => import("../../core/views/local_runs.ts");

export async function listUnfinished(pool: Pool, ifNone = "No workflows found."): Promise<number> {
  const { unfinishedRunIds } = await loadViews();
  const ids = await unfinishedRunIds(pool);
  report({ run_ids: ids }, () => ids.join("\n") || ifNone);
  return 0;
}

export async function printStatus(project: Project, pool: Pool, runId: string): Promise<number> {
  const { findRunSummary } = await loadViews();
  const run = await findRunSummary(pool, runId) ??
    await findRunSummary(daemonStores(project, loadConfigOrEmpty(project)), runId);
  if (!run) throw new RaylineError({ code: "not_found", message: `workflow "${runId}" not found` });
  const budget = run.maxCostUsd === undefined ? "unlimited" : `$${run.maxCostUsd.toFixed(2)}`;
  const facts = {
    run_id: run.id,
    title: run.title,
    status: run.status,
    scope: run.settings.origin,
    cost_usd: run.costUsd,
    max_cost_usd: run.maxCostUsd,
    agents: run.agents,
    result: run.status === "succeeded" ? run.result : undefined,
    error: run.error,
  };
  report(facts, () =>
    [
      `Workflow: ${run.id}`,
      ...run.title ? [`Title:    ${run.title}`] : [],
      `Scope:    ${run.settings.origin}`,
      `Budget:   ${budget} (used: ${dollars(run.costUsd)})`,
      run.agents.length > 0 ? "Agents:" : `Result:   ${run.result}`,
      ...run.agents.map(({ id, state, label }) => `  ${id} at ${state} [${label}]`),
    ].join("\n"));
  return 0;
}
