// `ray --list`, `--recover` and `--status`.

import { RaylineError } from "../../core/base/errors.ts";
import type { Pool } from "../../core/base/pool.ts";
import { loadConfigOrEmpty } from "../project/config.ts";
import { daemonPool } from "../project/daemon_pool.ts";
import type { Project } from "../project/project.ts";
import { dollars, stdout } from "../terminal/output.ts";

const loadViews = () => import("../../core/views/local_runs.ts");

export async function listUnfinished(pool: Pool, ifNone = "No workflows found."): Promise<number> {
  const { unfinishedRunIds } = await loadViews();
  stdout.line((await unfinishedRunIds(pool)).join("\n") || ifNone);
  return 0;
}

export async function printStatus(project: Project, pool: Pool, runId: string): Promise<number> {
  const { findRunSummary } = await loadViews();
  const run = await findRunSummary(pool, runId) ??
    await findRunSummary(daemonPool(project, loadConfigOrEmpty(project)), runId);
  if (!run) throw new RaylineError({ code: "not_found", message: `workflow "${runId}" not found` });
  const budget = run.maxCostUsd === undefined ? "unlimited" : `$${run.maxCostUsd.toFixed(2)}`;
  stdout.line([
    `Workflow: ${runId}`,
    ...run.title ? [`Title:    ${run.title}`] : [],
    `Scope:    ${run.settings.origin}`,
    `Budget:   ${budget} (used: ${dollars(run.costUsd)})`,
    run.agents.length > 0 ? "Agents:" : `Result:   ${run.result}`,
    ...run.agents.map(({ id, state, label }) => `  ${id} at ${state} [${label}]`),
  ].join("\n"));
  return 0;
}
