import { runValue } from "../../core/engine/runs.ts";
import { RaylineError } from "../../core/base/errors.ts";
import { textOf } from "../../core/base/json.ts";
import type { Pool } from "../../core/base/pool.ts";
import { type Agent, loadAgents } from "../../core/forms/state/agent.ts";
import { pausedIds } from "../../core/forms/state/interpreter/settle.ts";
import { loadSettings } from "../../core/forms/state/settings.ts";
import type { Run } from "../../core/store/runs.ts";
import type { Store } from "../../core/store/store.ts";
import { quietConfig } from "../project/config.ts";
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
  const all = loadAgents(store, runId);
  const paused = pausedIds(all);
  const agents = all.filter(({ status }) => status !== "ended");
  return [
    `Workflow: ${runId}`,
    `Scope:    ${loadSettings(store, runId).origin}`,
    `Budget:   ${budget} (used: ${dollars(run.costUsd)})`,
    agents.length > 0 ? "Agents:" : `Result:   ${textOf(runValue(store, runId, "output"))}`,
    ...agents.map((agent) =>
      `  ${agent.id} at ${agent.place.state} [${labelOf(agent, run, paused)}]`
    ),
  ].join("\n");
}

function labelOf({ id, status, error, rest }: Agent, run: Run, paused: Set<string>): string {
  if (paused.has(id)) return `paused: ${error ?? "its join waits for a paused worker"}`;
  if (rest) return `${rest.kind}ing`;
  return status === "asking" && run.status === "running" ? "asking" : "active";
}
