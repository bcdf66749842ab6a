import { lint } from "../../authoring/lint/lint.ts";
import { explain } from "../../base/errors.ts";
import { loadWholeScope } from "../../forms/state/analysis/whole_scope.ts";
import { Registry } from "../../forms/state/registry.ts";
import type { ScopeSource } from "../../forms/state/scopes/load.ts";
import type { Manifest } from "../../forms/state/scopes/scope.ts";
import { backendNamed, DEFAULT_BACKEND } from "../../worker/agents/registry.ts";
import { counted, type Finding } from "./finding.ts";

/** The workflows that have a prompt, by the program that runs it. */
export type AgentNeeds = Map<string, { backend: string; ids: Set<string> }>;

export interface Survey {
  workflowCount: number;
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
      const isPrompt = ({ type, name }: { type: string; name: string }) =>
        type === "prompt" && name !== "README.md";
      if (Object.values(scope.states).some(isPrompt)) {
        addNeed(survey.agentNeeds, id, manifest.backend);
      }
      const error = lint(scope, "unix").find(({ severity }) => severity === "error");
      if (error) yield broken(id, location, error.message);
    } catch (error) {
      yield broken(id, location, explain(error));
    }
  }
}

function addNeed(needs: AgentNeeds, id: string, chosen: Manifest["backend"]): void {
  const backend = chosen?.name ?? DEFAULT_BACKEND;
  const program = backendNamed(backend).program ?? String([chosen?.options.command].flat()[0]);
  const need = needs.get(program) ?? { backend, ids: new Set() };
  needs.set(program, need);
  need.ids.add(id);
}
