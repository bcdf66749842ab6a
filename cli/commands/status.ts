import { quietConfig } from "../launcher/grants.ts";
import { RaylineError } from "../../core/errors.ts";
import type { Pool } from "../../core/pool.ts";
import { type Agent, loadAgents } from "../../core/states/agent.ts";
import { loadSettings } from "../../core/states/settings.ts";
import type { Run } from "../../core/store/runs.ts";
import type { Store } from "../../core/store/store.ts";
import { daemonPool } from "../project/daemon_pool.ts";
import type { Project } from "../project/project.ts";
import { dollars, stdout } from "../terminal/output.ts";
import { inspect } from "./list.ts";

export function printStatus(project: Project, pool: Pool, runId: string): number {
  const look = (store: Store) => describe(store, runId);
  const status = inspect(pool, look) ?? inspect(daemonPool(project, quietConfig(project)), look);
  if (!status) {
    throw new RaylineError({ code: "not_found", message: `workflow "${runId}" not found` });
  }
  stdout.line(status);
  return 0;
}

function describe(store: Store, runId: string): string | undefined {
  const run = store.runs.byId.get({ id: runId });
  if (run?.form !== "state") return undefined;
  const budget = run.maxCostUsd === undefined ? "unlimited" : `$${run.maxCostUsd.toFixed(2)}`;
  const agents = loadAgents(store, runId).filter(({ status }) => status !== "ended");
  return [
    `Workflow: ${runId}`,
    `Scope:    ${loadSettings(store, runId).origin}`,
    `Budget:   ${budget} (used: ${dollars(run.costUsd)})`,
    agents.length > 0 ? "Agents:" : "Agents:   none left; the run has completed",
    ...agents.map((agent) => `  ${agent.id} at ${agent.place.state} [${labelOf(agent, run)}]`),
  ].join("\n");
}

function labelOf({ status, error }: Agent, run: Run): string {
  if (status === "paused") return `paused: ${error}`;
  return status === "asking" && run.status === "running" ? "asking" : "active";
}
