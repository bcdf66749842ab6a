import type { LiveOutput } from "../../../engine/live_output.ts";
import type { Engine } from "../../../engine/engine.ts";
import { explain } from "../../../base/errors.ts";
import type { Backend } from "../../../worker/agents/backend.ts";
import { DEFAULT_BACKEND } from "../../../worker/agents/registry.ts";
import type { Sandbox } from "../../../worker/sandbox/confinement.ts";
import type { Slot, StepContext } from "../../../worker/processes/process.ts";
import { retryWhileDiskIsFull } from "../../../base/files.ts";
import { debugFileOf, type Pool } from "../../../base/pool.ts";
import type { Store } from "../../../store/store.ts";
import { withSavedConversations } from "../conversations/turns.ts";
import { recordEvent, type StateEvent } from "../events.ts";
import { readMove } from "../language/reading.ts";
import { pinnedScope } from "../pins.ts";
import { loadScope } from "../scopes/load.ts";
import { resolveState, type Scope, type State, stateOf } from "../scopes/scope.ts";
import { executePrompt } from "./execute_prompt.ts";
import { executeScript } from "./execute_script.ts";
import { type Execution, INTERRUPTED, type Step, type StepReport } from "./step.ts";
import type { Scene } from "../../../worker/sandbox/mounts.ts";
import { roomFor } from "./room.ts";
import { withStagedFiles } from "./stage.ts";
import { launchVariables, stepVariables, templateVariables } from "./variables.ts";

export interface Surroundings {
  engine: Engine;
  pool: Pool;
  /** For the processes that save and restore a turn's conversation. */
  reserve(): Promise<Slot>;
  backends: Partial<Record<string, Backend>>;
  /** What steps inherit, and so what a manifest's `${NAME}` can see. */
  env: Record<string, string>;
  /** A private folder that only this process uses. */
  scratchDir: string;
  liveOutput: LiveOutput;
  /** Confines every step, also of runs that began without it. */
  sandbox?: Sandbox;
  /** What a confined step may not change, beside its own workflow, and what it may not see. */
  guarded?: () => Pick<Scene, "workflows" | "secrets">;
}

/** Runs the step's state in the slot, and reads what it said. Nothing here changes the agent. */
export async function execute(
  around: Surroundings,
  step: Step,
  slot: Slot,
  signal: AbortSignal,
): Promise<StepReport> {
  const retryWrite = retryWhileDiskIsFull(around.engine.clock, signal, around.engine.report);
  let prepared: Awaited<ReturnType<typeof prepare>>;
  try {
    prepared = await retryWrite(() => prepare(around, step, slot, { signal, retryWrite }));
  } catch (error) {
    slot.release();
    if (signal.aborted) return { outcome: INTERRUPTED };
    return { outcome: { kind: "blocked", reason: "prompt_error", message: explain(error) } };
  }
  try {
    return { ...await prepared(), lastOutput: around.liveOutput.tailOf(step.attempt.id)?.text };
  } finally {
    around.liveOutput.forget(step.attempt.id);
  }
}

type Controls = Required<Pick<StepContext, "signal" | "retryWrite">>;

async function prepare(around: Surroundings, step: Step, slot: Slot, controls: Controls) {
  const { engine, pool } = around;
  const { signal, retryWrite } = controls;
  const { runId } = step.attempt;
  const scope = scopeOf(engine.store, step);
  const state = stateOf(scope, resolveState(scope, step.agent.place.state)) as State;
  if (state.type === "broken") throw new Error(state.problem);
  engine.store.paths.checkNotMoved();
  Deno.mkdirSync(step.agent.place.taskFolder, { recursive: true, mode: 0o700 });

  const pinned = (location: string) => pinnedScope(engine.store, runId, location);
  const context = contextOf(around, step, state, controls);
  const { name, options } = scope.manifest.backend ?? { name: DEFAULT_BACKEND, options: {} };
  const room = await roomFor(around, step, slot, state.type === "prompt" ? name : undefined);
  const execution: Execution = {
    step,
    slot: room.slot,
    context,
    showLive: (text) =>
      around.liveOutput.add({ runId, attemptId: step.attempt.id, agentId: step.agent.id, text }),
    nowMs: () => engine.clock.nowMs(),
    whileLive: (change) =>
      engine.insist((tx) => {
        if (tx.store.attempts.statusOf.get(step.attempt)?.status === "started") change(tx);
      }, signal),
    journal: (events: StateEvent[]) =>
      events.length === 0
        ? undefined
        : execution.whileLive((tx) => events.forEach((event) => recordEvent(tx, runId, event))),
    async read(output) {
      // Entering a workflow by its URL saves a copy of it.
      const reading = await retryWrite(() =>
        readMove(output, {
          scope,
          state,
          variables: templateVariables(step),
          source: pool,
          open: (location) => Promise.resolve(pinned(location) ?? loadScope(location, pool)),
          isPinned: (location) => pinned(location) !== undefined,
        })
      );
      if (reading.kind === "move") {
        return await withStagedFiles(engine, step, retryWrite, {
          kind: "moved",
          move: reading.move,
          entered: reading.scopes,
        });
      }
      const message = reading.problem;
      if (reading.kind === "refused") {
        return { kind: "blocked", reason: "validation_error", message };
      }
      return {
        kind: "bad_output",
        message,
        mayRemind: state.type === "prompt" && state.policy.length > 0,
      };
    },
  };
  if (state.type === "script") {
    return () => room.leaveAfter(executeScript(execution, state, room.scratchDir));
  }
  const backend = around.backends[name];
  if (!backend) throw new Error(`This ray has no "${name}" backend. Remove it from the manifest`);
  const saving = withSavedConversations(backend, {
    store: engine.store,
    runId,
    attemptId: step.attempt.id,
    agent: step.agent,
    commit: (write) => engine.insist(write, signal),
    reserve: async () => room.admit(await around.reserve()),
    report: engine.report,
  });
  return () => room.leaveAfter(executePrompt(execution, state, saving, options));
}

function scopeOf(store: Store, { attempt, agent }: Step): Scope {
  const scope = pinnedScope(store, attempt.runId, agent.place.scope);
  if (!scope) throw new Error(`The run has no copy of ${agent.place.scope}`);
  return scope;
}

function contextOf(
  { env, engine }: Surroundings,
  step: Step,
  state: State,
  controls: Controls,
): StepContext {
  const { agent, settings, attempt } = step;
  // Only the daemon, which executes every run of its pool, writes traces.
  const isTraced = engine.onlyRunId === undefined;
  return {
    cwd: agent.place.cwd,
    env: {
      ...launchVariables(settings, env),
      ...stepVariables(step),
      ...isTraced && { TRACEPARENT: step.traceparent },
    },
    idleTimeoutMs: (state.timeoutSeconds ?? settings.timeoutSeconds) * 1000,
    ...controls,
    debugFile: settings.debugDir && debugFileOf(settings.debugDir, attempt),
  };
}
