// State workflows, as the engine sees them.

import { textOf } from "../../base/json.ts";
import type { Pool } from "../../base/pool.ts";
import { DEFAULT_PROJECT } from "../../base/projects.ts";
import { settledAsk } from "../../engine/asks/asks.ts";
import { breach } from "../../engine/asks/constraints.ts";
import type { Tx } from "../../engine/engine.ts";
import type { Form, FormEvent, StepRules } from "../../engine/form.ts";
import { rulesOfPolicy } from "../../engine/retry.ts";
import type { AttemptRef } from "../../store/attempts.ts";
import type { Run } from "../../store/runs.ts";
import type { Store } from "../../store/store.ts";
import { backendNamed } from "../../worker/agents/registry.ts";
import type { JobAtDaemon, JobResult } from "../../worker/work_source.ts";
import {
  adoptConversation,
  type Agent,
  agentAt,
  continueIn,
  conversationOf,
  isProbingLimit,
  saveAgent,
} from "./agent.ts";
import { describeStateRun } from "./describe.ts";
import { progressEvent, recordEvent, startEvents } from "./events.ts";
import { applyAndEndIfDone, contextOf, queueState } from "./interpreter/apply.ts";
import type { Change } from "./interpreter/change.ts";
import { cleanupStateOf, closeCleanup, startCleanup } from "./interpreter/cleanup.ts";
import { afterFailure } from "./interpreter/failure.ts";
import { resumeAgents } from "./interpreter/resume.ts";
import { askAnswered, askTimedOut, waitTimedOut, wake } from "./interpreter/suspension.ts";
import { transition } from "./interpreter/transition.ts";
import { jobFor, type JobOptions, turnSettings } from "./job.ts";
import type { Move } from "./language/move.ts";
import { checkEntry, type LaunchDefaults, launchDirOf, launchServed, newForkId } from "./launch.ts";
import { prepareStateMove } from "./moving.ts";
import { type Detail, interpret, type InterpretDeps } from "./outcome.ts";
import { permissionClosed, permissionRequested } from "./permissions.ts";
import { liveScopes, pinEntered, pinnedScope, pinScope, reloadScopes, stateAt } from "./pins.ts";
import type { Registry } from "./registry.ts";
import { prepareFork } from "./run_fork.ts";
import { loadScope } from "./scopes/load.ts";
import { entryState } from "./scopes/scope.ts";
import { loadSettings } from "./settings.ts";
import {
  childWorkspace,
  ownerOf,
  pinChildWorkspace,
  prepareWorkspace,
  withSavedFiles,
} from "./workspace.ts";

const USUAL_RETRY_DELAYS_MS = [1000, 4000];
const ENDINGS = {
  succeeded: "workflow_completed",
  failed: "workflow_failed",
  timed_out: "workflow_failed",
  cancelled: "workflow_cancelled",
} as const;

export interface StateFormOptions extends JobOptions, InterpretDeps {
  pool: Pool;
  /** What steps inherit. */
  env: Record<string, string>;
  /** Set in a daemon, which starts workflows by their ids. */
  served?: { registry: Registry; defaults: LaunchDefaults };
}

export function createStateForm(options: StateFormOptions): Form<JobAtDaemon, JobResult, Detail> {
  const { served, source } = options;
  return {
    async resolve(store, { project, id, version = 1, form, processes }) {
      if (!served || project !== DEFAULT_PROJECT || version !== 1) return undefined;
      // If the caller named this form, `get` below throws with the reason.
      if (form === undefined && !served.registry.has(id)) return undefined;
      const scope = await loadScope(served.registry.get(id).location, source);
      checkEntry(scope, entryState(scope));
      const workspace = await prepareWorkspace(options.pool, options.env, {
        manifest: scope.manifest,
        launchDir: launchDirOf(scope, processes, served.defaults),
        worktree: processes?.worktree,
      });
      return {
        pin: { form: "state", version, location: store.paths.toStored(scope.location) },
        children: [],
        checkInput() {},
        start: (tx, start) => launchServed(tx, scope, start, served.defaults, workspace),
        // A child starts inside a command, which cannot read files.
        saveForChild(tx, rootId) {
          pinScope(tx.store, rootId, scope);
          if (workspace) pinChildWorkspace(tx.store, rootId, scope.location, workspace);
        },
      };
    },
    startChild(tx, { location = "" }, start) {
      const rootId = start.lineage.parent?.rootId ?? "";
      const scope = pinnedScope(tx.store, rootId, location);
      if (!scope || !served) throw new Error(`This process cannot start ${location}`);
      launchServed(tx, scope, start, served.defaults, childWorkspace(tx.store, rootId, location));
    },
    // The state that a goto leaves may well be gone.
    reload: (store, { id }, bypass) =>
      reloadScopes(store, id, source, bypass?.kind === "goto" ? liveScopes(store, id) : undefined),
    prepareFork(store, run, request) {
      if (!served) throw new Error("Only a daemon chooses the id and the settings of a fork");
      const runId = newForkId({ store, nowMs: options.clock.nowMs(), random: options.random });
      const { debugDir, sandbox } = served.defaults.settingsFor(runId);
      const saved = loadSettings(store, run.id);
      // A fork is a new run, so it is confined if new runs are.
      const settings = { ...saved, debugDir, sandbox: sandbox ?? saved.sandbox };
      return prepareFork(store, run, request, { runId, settings }, source);
    },
    prepareMove: (store, run, version) => prepareStateMove(store, run, version, source),
    handle,
    hasCleanup: (store, run) => cleanupStateOf(store, run.id) !== undefined,
    rulesOf,
    whenOverBudget: "refuse_turns",
    job: (store, lease) => jobFor(store, lease, { ...options, workDir: served?.defaults.workDir }),
    interpret: (...args) => interpret(options, ...args),
    stepsServedBy: () => undefined,
    describe: describeStateRun,
  };
}

function rulesOf(store: Store, { id: runId }: Run, attempt: AttemptRef): StepRules {
  const { location, progress } = agentAt(store, attempt);
  const state = stateAt(store, runId, location);
  // With no policy, only a prompt that may run twice is retried.
  const usual = attempt.kind === "agent" && attempt.effect === "at_least_once"
    ? USUAL_RETRY_DELAYS_MS
    : [];
  const retries = state?.retry
    ? rulesOfPolicy(state.retry)
    : { maxAttempts: usual.length + 1, backoffMs: (retry: number) => usual[retry - 1] ?? 0 };
  if (attempt.kind !== "agent") return retries;
  const settings = loadSettings(store, runId);
  const scope = pinnedScope(store, runId, location.scope);
  const prompt = state?.type === "prompt" ? state : {};
  const { backend, options, model } = turnSettings(scope, prompt, settings);
  const modelKey = backendNamed(backend).modelKey({ model, options });
  const limitWaits = settings.waitForUsageLimit ? progress?.limitWaits ?? 0 : undefined;
  // A queue's workers have logins of their own, and so usage limits of their own.
  const account = attempt.queue ? `${backend}@${attempt.queue}` : backend;
  return { ...retries, turn: { backend: account, modelKey, limitWaits } };
}

function handle(tx: Tx, run: Run, event: FormEvent<Detail>): void {
  const { store } = tx;
  const runId = run.id;
  switch (event.kind) {
    case "attempt_started": {
      const agent = agentAt(store, event.attempt);
      if (agent.workspace) store.worktrees.use.run({ runId, agentId: ownerOf(agent) });
      return startEvents(agent).forEach((one) => recordEvent(tx, runId, one));
    }
    case "progress": {
      const { attempt, progress } = event;
      if (progress.kind === "permission_request") return permissionRequested(tx, attempt, progress);
      // If this turn is killed, the next goes on in its conversation.
      if (progress.kind === "spend" && progress.conversation) {
        saveAgent(store, runId, continueIn(agentAt(store, attempt), progress.conversation));
      }
      const told = progressEvent(attempt, progress, () => agentAt(store, attempt).counts.steps);
      return told && recordEvent(tx, runId, told);
    }
    case "attempt_succeeded": {
      const { attempt, output, detail } = event;
      const agent = agentAfter(store, event);
      const change = detail?.move
        ? afterState(tx, attempt, agent, detail.move, detail)
        : afterWait(store, runId, agent, textOf(output));
      return applyAndEndIfDone(tx, runId, change);
    }
    case "attempt_failed": {
      const agent = agentAfter(store, event);
      const change = event.attempt.kind === "wait"
        ? afterTimeout(agent)
        : afterFailure(agent, event, contextOf(tx, runId));
      return applyAndEndIfDone(tx, runId, change);
    }
    case "retry_due":
      if (event.isAfterUsageLimit) {
        recordEvent(tx, runId, { kind: "workflow_resuming", workflow_id: runId });
      }
      return queueState(tx, runId, agentAt(store, event.attempt), event.attempt);
    case "permission_closed":
      return permissionClosed(tx, event.attempt, event.askId);
    case "reported_late":
      return saveAgent(store, runId, agentAfter(store, event));
    case "reopened":
      return resumeAgents(tx, runId, event);
    case "cleanup_due":
      return startCleanup(tx, runId, event.ending.status);
    case "ending": {
      if (store.worktrees.endOfRun.count({ runId, nowMs: tx.nowMs })) tx.announce("worktrees_due");
      if (run.cleanupStatus === "running") closeCleanup(store, runId);
      const totals = { workflow_id: runId, total_cost_usd: run.costUsd };
      return recordEvent(tx, runId, { kind: ENDINGS[event.status], ...totals });
    }
    // A state run starts no child run, and does all that it has to in one command.
    case "child_ended":
    case "continued":
    case "item_taken":
  }
}

/** The attempt's agent, in the conversation and with the files that its step left. */
function agentAfter(
  store: Store,
  { attempt, detail }: { attempt: AttemptRef; detail?: Detail },
): Agent {
  const before = agentAt(store, attempt);
  const agent = detail?.saved ? withSavedFiles(store, attempt.runId, before, detail.saved) : before;
  const { conversation, costUsd } = detail?.turn ?? {};
  const wasProbeRefused = detail?.reason === "usage limit" && !costUsd && isProbingLimit(agent);
  return conversation && !wasProbeRefused ? continueIn(agent, conversation) : agent;
}

function afterState(
  tx: Tx,
  { runId, startedMs = tx.nowMs }: AttemptRef,
  before: Agent,
  move: Move,
  { entered = [], turn }: Detail,
): Change {
  for (const scope of entered) pinEntered(tx.store, runId, scope);
  const agent = adoptConversation(before);
  const context = contextOf(tx, runId);
  const change = transition(agent, move, context);
  const usage = turn?.usage;
  change.events.unshift({
    kind: "state_completed",
    agent_id: agent.id,
    state_name: agent.location.state,
    cost_usd: turn?.costUsd ?? 0,
    total_cost_usd: context.run.costUsd,
    session_id: conversationOf(agent)?.id ?? "",
    duration_ms: tx.nowMs - startedMs,
    input_tokens: usage ? usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens : null,
  });
  return change;
}

/** Its ask was answered, its event came, or its sleep is over. */
function afterWait(store: Store, runId: string, agent: Agent, text: string): Change {
  const { ask, suspension } = agent;
  if (suspension) {
    return wake(agent, suspension.next, suspension.kind === "sleep" ? suspension.input : text);
  }
  const { uploaded, answeredBy } = settledAsk(store, runId, ask!.id);
  // A plain text answer must not skip the uploads that the next state relies on.
  const slot = ask!.files?.slots[0];
  if (slot && loadSettings(store, runId).isServed && !uploaded) {
    const message = `"${slot.name}" is missing. Send it as a file in a multipart form`;
    throw breach("slot_missing", message, slot.name);
  }
  return askAnswered(agent, ask!, text, answeredBy);
}

function afterTimeout(agent: Agent): Change {
  return agent.suspension?.kind === "wait"
    ? waitTimedOut(agent, agent.suspension)
    : askTimedOut(agent, agent.ask!);
}
