// Moving a live state run: its pins are replaced, unless that takes away a state that it needs.

import { RaylineError } from "../../base/errors.ts";
import type { MovePlan } from "../../engine/form.ts";
import type { Run } from "../../store/runs.ts";
import type { Store } from "../../store/store.ts";
import { type Agent, currentKeyOf, frameOf, movableAgents, stepKeyOf } from "./agent.ts";
import { outlineOf, referencesOf } from "./analysis/outline.ts";
import { liveScopes, pinnedScope, pinnedScopes, reloadScopes, stateAt } from "./pins.ts";
import { routeOf } from "./queues.ts";
import type { ScopeSource } from "./scopes/load.ts";
import { type Scope, stateOf, statesCalled } from "./scopes/scope.ts";
import { loadSettings, saveSettings } from "./settings.ts";

/** `why` ends a sentence that begins with the agent's id, and that the state's name follows. */
type Need = { agentId: string; why: string; scope: string; state: string };

export async function prepareStateMove(
  store: Store,
  { id: runId }: Run,
  version: number | undefined,
  source: ScopeSource,
): Promise<MovePlan> {
  if (version !== undefined && version !== 1) {
    throw new RaylineError({
      code: "bad_request",
      message: "A state workflow has no versions, only its files as they are now",
      hint: "Leave the version out",
      details: { field: "version" },
    });
  }
  const needed = [
    ...liveScopes(store, runId),
    ...returnsOf(store, runId, movableAgents(store, runId)).map(({ scope }) => ({ scope })),
  ];
  const { save, changed, warnings } = await reloadScopes(store, runId, source, needed);
  return {
    children: [],
    apply(tx) {
      const before = new Map(pinnedScopes(store, runId).map((scope) => [scope.location, scope]));
      save(tx);
      const agents = movableAgents(store, runId);
      const obstacles = [
        ...[...agents.flatMap(needsOf), ...returnsOf(store, runId, agents)]
          .flatMap((need) => unmet(store, runId, need) ?? []),
        ...agents.flatMap((agent) => lostTargets(store, runId, agent, before)),
      ];
      for (const agent of agents) {
        const attempt = store.attempts.latestOfStep.get({ runId, stepKey: stepKeyOf(agent) });
        const { effect, limit: limitName } = stateAt(store, runId, agent.location) ?? {};
        if (attempt?.status === "pending") {
          store.attempts.redefine.run({ ...attempt, effect, limitName });
          store.attempts.reroute.run({ id: attempt.id, ...routeOf(tx, runId, agent) });
          tx.announce("local_work");
        }
      }
      const settings = loadSettings(store, runId);
      const { backend, environment } = pinnedScope(store, runId, settings.origin)!.manifest;
      saveSettings(store, runId, {
        ...settings,
        backend: backend?.name,
        manifestEnvironment: environment,
      });
      return { changed, warnings, obstacles };
    },
  };
}

/** An agent that asks or waits has finished its state, and needs only those that may follow. */
function needsOf({ id: agentId, location: { scope, state }, ask, suspension }: Agent): Need[] {
  if (!ask && !suspension) return [{ agentId, why: "is at", scope, state }];
  const next = ask
    ? [ask.next, ask.timeoutNext, ...ask.choices?.map(({ next }) => next) ?? []]
    : [suspension?.next, suspension?.kind === "wait" ? suspension.timeoutNext : undefined];
  const why = `goes on after its ${suspension?.kind ?? "ask"} to`;
  return [...new Set(next)].flatMap((state) => state ? { agentId, why, scope, state } : []);
}

function returnsOf(store: Store, runId: string, agents: Agent[]): Need[] {
  const ids = new Set(agents.map(({ id }) => id));
  return store.frames.ofRun.all({ runId }).filter(({ agentId }) => ids.has(agentId))
    .map((row) => ({ ...frameOf(store, row), agentId: row.agentId, why: "returns to" }));
}

function unmet(store: Store, runId: string, need: Need): string | undefined {
  const scope = pinnedScope(store, runId, need.scope);
  const state = scope && stateOf(scope, need.state);
  if (state && state.type !== "broken") return undefined;
  const fate = state ? `is broken (${state.problem})` : "is gone";
  return `${need.agentId} ${need.why} ${need.state}, which ${fate}`;
}

/** A step in flight runs its old text, so it may still name a state that has been removed. */
function lostTargets(
  store: Store,
  runId: string,
  agent: Agent,
  before: Map<string, Scope>,
): string[] {
  const { scope: location, state: name } = agent.location;
  const attempt = store.attempts.latestOfStep.get({ runId, stepKey: currentKeyOf(agent) });
  const [old, now] = [before.get(location), pinnedScope(store, runId, location)];
  if (attempt?.status !== "started" || !old || !now) return [];
  const named = outlineOf(old, "unix").states.get(name)?.transitions.flatMap(referencesOf) ?? [];
  const lost = named.filter((one) =>
    one.files.length > 0 && statesCalled(now, one.name).length === 0
  );
  return [...new Set(lost.map((one) => one.name))]
    .map((target) => `${agent.id} is running ${name}, which may go to ${target}, which is gone`);
}
