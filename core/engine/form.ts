// The border between the engine and a form of workflow.
//
// The engine records attempts, the queue, leases, failures, waits and spend. A form says only
// what comes next, what a worker needs to do a step, and what the worker's result means.

import { z } from "zod";
import type { AgentSummary, Drawing, WaysOn } from "../../protocol/replies/console.ts";
import type { StepCause, WorkspaceSummary } from "../../protocol/replies/runs.ts";
import type { DiffQuery } from "../../protocol/requests/diffs.ts";
import type { Json, JsonObject } from "../base/json.ts";
import type { AttemptRef } from "../store/attempts.ts";
import type { VersionKey } from "../store/definitions.ts";
import type { NewEntry } from "../store/journal.ts";
import type { LeasedAttempt } from "../store/leases.ts";
import type { Ending, EndStatus, FormName, Run, RunLimits } from "../store/runs.ts";
import type { Store } from "../store/store.ts";
import type { Progress } from "../worker/work_source.ts";
import type { WorktreeSpec } from "../worker/workspace/worktree.ts";
import type { CheckpointRange } from "../worker/workspace/diff.ts";
import type { AttemptFailure, Failed } from "./attempts.ts";
import type { Bypass } from "./bypass.ts";
import type { ForkRequest, PreparedFork } from "./checkpoints.ts";
import type { Tx } from "./engine.ts";
import type { Lease, StepFilter } from "./queue.ts";
import { getRun, type Lineage } from "./runs.ts";

/** `Job` goes to a worker, `Result` comes back, and `Detail` passes from `interpret` to `handle`. */
export interface Form<Job = unknown, Result = unknown, Detail = unknown> {
  /** Unset if this form has no such workflow. It may read files, so it comes before the command. */
  resolve(store: Store, ref: WorkflowRef): Promise<Workflow | undefined>;
  /** Starts a run as a step of another, which may be of any form. */
  startChild(tx: Tx, pin: Pin, start: RunStart): void;
  /** Before a retry: reads the run's workflow as it is now, if this form's retries pick up edits. */
  reload(store: Store, run: Run, bypass?: Bypass): Promise<Reload>;
  /** Before a fork: reads what the run was at that step, and its workflow as it is now. */
  prepareFork(store: Store, run: Run, request: ForkRequest): Promise<PreparedFork>;
  /** Before a live run is moved: reads its workflow as it is now, or that version of it. */
  prepareMove(store: Store, run: Run, version?: number): Promise<MovePlan>;
  /** Decides what comes next. */
  handle(tx: Tx, run: Run, event: FormEvent<Detail>): void;
  /** Whether the run has steps to run before it ends so, by default `cancelled`. See endings.ts. */
  hasCleanup(store: Store, run: Run, status?: EndStatus): boolean;
  rulesOf(store: Store, run: Run, attempt: AttemptRef): StepRules;
  /** What follows when a run of this form has spent its budget. */
  whenOverBudget: "fail_run" | "refuse_turns";
  /** All that a worker needs to do the attempt, as data. */
  job(store: Store, lease: Lease): Job;
  /** Turns a worker's result into an outcome. It may read and write files, so it comes before the command. */
  interpret(
    store: Store,
    attempt: AttemptRef,
    result: Result,
    signal: AbortSignal,
  ): Promise<Outcome<Detail>>;
  /** Which of a version's steps a worker with this code can do. Unset if the code is not this form's. */
  stepsServedBy(store: Store, code: VersionKey, runVersion: number): StepFilter | undefined;
  describe(store: Store, runId: string): RunDescription;
}

/** What views, services and maintenance read of a run. Nothing is loaded until it is called for. */
export interface RunDescription {
  /** Whether its steps are ray's own processes, which have conversations and leave files. */
  hasProcesses: boolean;
  /** Whether its workflow's version number means anything. */
  hasVersions: boolean;
  /** Whether `cause` can explain its steps. */
  hasCauses: boolean;
  /** Whether the log tells of its start and success. Runs that come by the thousand are left out. */
  isLogged: boolean;
  /** Paused ones are the last to be left out. Unset if the form has no agents. */
  agents(limit: number): AgentSummary[] | undefined;
  agent(id: string): AgentSummary | undefined;
  /** An agent that has stopped and needs a person's retry, if any has. */
  pausedAgent(): AgentSummary | undefined;
  /** What a step is called and where it is, whether or not it has an attempt. */
  step(stepKey: string): { name: string; nodeId: string; agentId?: string };
  /** How a retry can go on past the step. Unset unless the run, or its agent, has stopped there. */
  waysOn(stepKey: string): WaysOn | undefined;
  /** The child runs that it stands at, which a retry would take up if it has ended. */
  currentChildren(): Run[];
  /** The `who` of each ask that its workflow spells out. One that is computed is empty. */
  declaredWho(): string[][];
  graph(): Promise<Drawing>;
  /** Unset if the run has not reached the step. */
  cause(stepKey: string, maxDepth: number): StepCause | undefined;
  /** What it was given that must stay out of logs. `env` is the daemon's environment. */
  secrets(env: Record<string, string>): string[];
  /** The run's own copies of its workflows. */
  pinnedCopies(): object[];
  files(): StoredFiles | undefined;
  workspaces(): WorkspaceSummary[];
  /** Changes whenever its workspace's files do. Unset if it has no workspace. */
  diffVersion(): string | undefined;
  /** What that diff compares. Unset if it has no workspace. */
  checkpointRange(query: DiffQuery): Promise<CheckpointRange | undefined>;
}

/** What is the same for every run whose steps are done by the user's workers. */
export const WITHOUT_PROCESSES = {
  hasProcesses: false,
  hasVersions: true,
  isLogged: false,
  agents: () => undefined,
  agent: () => undefined,
  pausedAgent: () => undefined,
  secrets: () => [],
  pinnedCopies: () => [],
  files: () => undefined,
  workspaces: () => [],
  diffVersion: () => undefined,
  checkpointRange: () => Promise.resolve(undefined),
} satisfies Partial<RunDescription>;

/** `dir` is this machine's copy. */
export type StoredTaskFolder = { runId: string; owner: string; dir: string };

/** What a run keeps outside the store. */
export interface StoredFiles {
  debugDir?: string;
  taskFolderPattern: string;
  /** For one of its task folders. Unset unless the store keeps those too. */
  storedFolder(dir: string): StoredTaskFolder | undefined;
  agents(): { id: string; counts: { tasks: number } }[];
  askIds(): string[];
  conversationIds(): string[];
  /** Each that any machine may have of it, whether or not this one does. */
  worktrees(): WorktreeSpec[];
  /** Resolves with those that were left, each with the reason. */
  removeWorktrees(options?: { keepsUncommitted: boolean }): Promise<string[]>;
}

export type Forms = Record<FormName, Form>;

export type FormEvent<Detail = unknown> =
  | { kind: "attempt_started"; attempt: AttemptRef }
  | { kind: "progress"; attempt: AttemptRef; progress: Progress }
  /** A worker completed it, its wait was answered, or its sleep is over. */
  | { kind: "attempt_succeeded"; attempt: AttemptRef; output?: Json; detail?: Detail }
  | ({ kind: "attempt_failed"; attempt: AttemptRef; detail?: Detail } & Failed)
  /** The engine decided on a retry, and its time has come: queue the attempt that follows this one. */
  | { kind: "retry_due"; attempt: AttemptRef; isAfterUsageLimit?: boolean }
  /** An inline step that a limit held back may now begin. */
  | { kind: "admitted"; attempt: AttemptRef }
  /** A partial outcome: the attempt goes on. */
  | { kind: "reported"; attempt: LeasedAttempt; detail?: Detail }
  /** The attempt was over before its worker reported. */
  | { kind: "reported_late"; attempt: AttemptRef; detail?: Detail }
  /** The ask for the turn's permission was answered or withdrawn. The engine sees to the turn. */
  | { kind: "permission_closed"; attempt: AttemptRef; askId: string }
  | { kind: "child_ended"; child: Run }
  /** The form had more to do than fits one command, and called `continueLater`. */
  | { kind: "continued" }
  /** A worker has taken an item of a fan-out that has more to offer. */
  | { kind: "item_taken" }
  /** A person has retried or resumed the run: queue its unfinished steps. */
  | ({ kind: "reopened"; failedStepKey?: string } & Reopening)
  /** The run's steps have been stopped: queue its clean-up, and call `endRun` when that is over. */
  | { kind: "cleanup_due"; ending: Ending }
  /** The run is about to end. What the form journals now comes before `run_ended`. */
  | { kind: "ending"; status: EndStatus };

export type Outcome<Detail = unknown> =
  & {
    detail?: Detail;
    /** Journalled before the attempt's end. */
    entries?: NewEntry[];
    /** Set if the report does not end its attempt. */
    isPartial?: boolean;
  }
  & ({ failure: AttemptFailure } | { failure?: undefined; output?: Json; state?: JsonObject });

export interface StepRules {
  maxAttempts: number;
  /** The wait before retry number `retry`, counted from 1. */
  backoffMs(retry: number): number;
  /** Set for a turn with a model, which usage limits and budgets may hold up. */
  turn?: {
    backend: string;
    modelKey: string;
    /** How many usage limits in a row it has waited out. Unset if it stops at one instead. */
    limitWaits?: number;
  };
}

export interface Reopening {
  /** New limits for the run. A child's limit is raised to match, never lowered. */
  limits?: RunLimits;
  /** What to do with an `at_most_once` step that may have had its effect. `hold` leaves it paused. */
  unknownOutcome: "repeat" | "refuse" | "hold";
  /** Whether the agents that had stopped start new conversations. */
  isFresh?: boolean;
  bypass?: Bypass;
}

export interface WorkflowRef {
  project: string;
  id: string;
  version?: number;
  /** Unset looks in every form. */
  form?: FormName;
  /** Set to look only among stored definitions, which alone have versions to name. */
  isStored?: boolean;
  /** What the start will ask for, which may need checking first. */
  processes?: RunStart["processes"];
}

/** Which workflow an id meant when the root run started. `location` is set for one in files. */
export const Pin = z.object({
  form: z.enum(["state", "step", "code"]),
  version: z.int(),
  location: z.string().optional(),
});
export type Pin = z.infer<typeof Pin>;

export interface Workflow {
  pin: Pin;
  /** The workflows that it may start as children. */
  children: WorkflowRef[];
  /** Throws if it refuses the input. The check has a time limit, so it comes before the command. */
  checkInput(input?: Json): void;
  start(tx: Tx, start: RunStart): Run;
  /** Stores with the root run whatever `startChild` will need. */
  saveForChild(tx: Tx, rootId: string): void;
}

export interface RunStart {
  /** Set for a fork, which has rows before it starts. */
  id?: string;
  definitionId: string;
  lineage: Lineage;
  input?: Json;
  /** Each that is given replaces the workflow's own. */
  limits?: RunLimits;
  /** For a form whose steps are ray's own processes. */
  processes?: {
    model?: string;
    workingDirectory?: string;
    environment?: Record<string, string>;
    /** Unset leaves it to the workflow. */
    worktree?: boolean;
  };
  /** Called once the run has its row, and before its first step. */
  onCreated?(run: Run): void;
}

export interface Reload {
  /** The parts of the workflow that differ from what the run had pinned. */
  changed: string[];
  warnings: string[];
  save(tx: Tx): void;
}

export interface MovePlan extends Pick<Workflow, "children"> {
  /** The run may have gone on since the plan was made, so it is checked here. */
  apply(tx: Tx, run: Run): MoveEffects;
}

export interface MoveEffects extends Pick<Reload, "changed" | "warnings"> {
  /** Why it cannot be moved. If there are any, the command is undone. */
  obstacles: string[];
}

export function tellForm(tx: Tx, runId: string, event: FormEvent): void {
  const run = getRun(tx.store, runId);
  tx.forms[run.form].handle(tx, run, event);
}

export function rulesOf({ store, forms }: Tx, attempt: AttemptRef): StepRules {
  const run = getRun(store, attempt.runId);
  return forms[run.form].rulesOf(store, run, attempt);
}
