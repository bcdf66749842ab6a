import { lint } from "../../authoring/lint/lint.ts";
import { explain } from "../../base/errors.ts";
import { loadWholeScope } from "../../forms/state/analysis/whole_scope.ts";
import { Registry } from "../../forms/state/registry.ts";
import type { ScopeSource } from "../../forms/state/scopes/load.ts";
import { backendOf, type Manifest, README_FILE } from "../../forms/state/scopes/scope.ts";
import { backendNamed } from "../../worker/agents/registry.ts";
import { counted, type Finding } from "./finding.ts";

/** The workflows that have a prompt, by the program that runs it. */
export type AgentNeeds = Map<string, { backend: string; ids: Set<string> }>;

export interface Survey {
  workflowCount: number;
  /** With those of the broken workflows. Unset if no root was read. */
  ids?: string[];
  agentNeeds: AgentNeeds;
}

/** Fills in `survey`, which other checks build on. */
export async function* checkWorkflows(
  roots: string[],
  source: ScopeSource,
  survey: Survey,
): AsyncGenerator<Finding> {
  if (roots.length === 0) return yield { status: "skipped", message: "No --root is set" };
  const registry = new Registry(roots, source);
  await registry.scan();
  survey.workflowCount = registry.workflows.length;
  survey.ids = [...registry.workflows, ...registry.problems].map(({ id }) => id);
  yield {
    status: "ok",
    message: `${counted(survey.workflowCount, "workflow")} in ${roots.join(", ")}`,
    counts: { workflows: survey.workflowCount },
  };
  for (const [cause, folders] of Map.groupBy(registry.skipped, ({ cause }) => cause)) {
    yield { status: "skipped", message: `${folders.map(({ id }) => id).join(", ")}: ${cause}` };
  }
  const broken = (id: string, location: string, problem: string): Finding => ({
    status: "warn",
    message: `${id} is broken: ${problem}`,
    fix: `Correct it, and check it with ray lint ${location}`,
  });
  for (const { id, location, message } of registry.problems) yield broken(id, location, message);
  for (const { id, location, manifest } of registry.workflows) {
    try {
      const scope = await loadWholeScope(location, source);
      for (const state of Object.values(scope.states)) {
        if (state.type !== "prompt" || state.name === README_FILE) continue;
        addNeed(survey.agentNeeds, id, backendOf(manifest, state));
      }
      const error = lint(scope, "unix").find(({ severity }) => severity === "error");
      if (error) yield broken(id, location, error.message);
    } catch (error) {
      yield broken(id, location, explain(error));
    }
  }
}

function addNeed(
  needs: AgentNeeds,
  id: string,
  { name: backend, options }: NonNullable<Manifest["backend"]>,
): void {
  const program = backendNamed(backend).program ?? String([options.command].flat()[0]);
  const need = needs.get(program) ?? { backend, ids: new Set() };
  needs.set(program, need);
  need.ids.add(id);
}
