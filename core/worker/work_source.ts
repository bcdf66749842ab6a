// What passes between ray's own worker and the engine. It is all plain data: the worker has no store.

import type { JsonObject } from "../base/json.ts";
import type { Spend, Usage } from "../base/prices/usage.ts";
import type { Fingerprint } from "../base/secrets/known_secrets.ts";
import type { Scan } from "../base/tags/tag_scanner.ts";
import type {
  Conversation,
  History,
  PermissionRequest,
  PersonMessage,
  Turn,
  TurnResult,
} from "./agents/backend.ts";
import type { Blobs } from "./blobs.ts";
import type { SavedConversations } from "./conversations/snapshots.ts";
import type { LaunchEnvironment } from "./environment.ts";
import type { Paths } from "./places.ts";
import type { StepContext } from "./processes/process.ts";
import type { Sandbox } from "./sandbox/confinement.ts";
import type { Script, ScriptResult } from "./script.ts";
import type { SavedBranch, SavedFiles, WorktreeSpec } from "./workspace/worktree.ts";

/** Where a worker gets its jobs. Calls wait while the store is full or locked, until `signal` aborts. */
export interface WorkSource {
  leftovers(): Promise<Leftover[]>;
  /** Resolves once a claim may get a job, or `signal` aborts. */
  waitForWork(signal: AbortSignal): Promise<void>;
  /** Hands in results, and takes a job if one is claimed and ready. They share one commit. */
  exchange(
    reports: Report[],
    claim: { processGroup?: number; /** Withdraws the claim. */ signal: AbortSignal } | undefined,
    signal: AbortSignal,
  ): Promise<{ leaseId: string; job: Job } | undefined>;
  /** Where this machine keeps the job's folders. Its task folders and its workflow are then there. */
  site(leaseId: string, signal: AbortSignal): Promise<Site>;
  /** Gives a promise if there is anything to store. */
  progress(leaseId: string, events: Progress[], signal: AbortSignal): Promise<void> | undefined;
  /** Subscribes to the engine's controls for a running job. Returns the function that unsubscribes. */
  watch(leaseId: string, onControl: (control: Control) => void): () => void;
  /** Those of the lease's run. */
  blobs(leaseId: string, signal: AbortSignal): Blobs;
  conversations(leaseId: string, signal: AbortSignal): SavedConversations;
}

/** A lease that an earlier process held when it ended. */
export type Leftover = { leaseId: string; processGroup: number; startedMs: number };

/** It is the same on every machine: its paths begin with a place, as places.ts describes. */
export interface Job extends LaunchEnvironment {
  runId: string;
  attemptId: number;
  spanId: string;
  cwd: string;
  taskFolder: string;
  /** Where the run began, or its worktree. */
  launchDir: string;
  /** The owners of the task folders that it is given. Unset if the store does not keep those. */
  tasks?: string[];
  /** Set over the launch's environment. */
  variables: Record<string, string>;
  /** The longest silence; 0 is no limit. */
  idleTimeoutMs: number;
  /** Set if the run is confined. */
  sandbox?: Pick<Sandbox, "network"> & Pick<Confinement, "isExempt">;
  workspace?: JobWorkspace;
  work: ScriptWork | TurnWork | { kind: "unrunnable"; reason: string };
}

/** What is true of a job on one machine only. */
export interface Site {
  paths: Paths;
  debugFile?: string;
  confinement?: Omit<Confinement, "launchDir">;
}

/** What the state form makes of a lease. Only `job` ever leaves the daemon. */
export interface JobAtDaemon {
  job: Job;
  site: Site;
}

/** A job with this machine's paths. */
export interface PlacedJob extends Job, Pick<Site, "debugFile"> {
  confinement?: Confinement;
}

export interface JobWorkspace extends WorktreeSpec {
  /** Bash that runs whenever the worktree is built. */
  setup?: string;
  /** What the checkpoint holds of the task folder. */
  taskCommit?: string;
  /** The branches that a join may have named to the step. */
  joined: SavedBranch[];
}

export interface ScriptWork {
  kind: "script";
  script: Script;
  input?: string;
}

export interface TurnWork
  extends Omit<Turn, keyof StepContext | "holdsTag" | "askPermission" | "onMessage"> {
  kind: "turn";
  backend: string;
  /** Where to start instead, if the conversation in `history` is nowhere to be found. */
  fallbackHistory?: History;
  /** The state's policy, which decides whether some tags count. */
  allowedTags: { tag: string }[];
  /** Whether the answer is JSON, in place of a tag. */
  isTyped?: boolean;
  /** How long the process waits for a person's permission. Unset if nobody can be asked. */
  permissionWaitMs?: number;
}

export interface Confinement {
  sandbox: Sandbox;
  /** Whether the operator has freed this state. Its workspace is still a confined one. */
  isExempt?: boolean;
  /** The one folder that the step may write in, beside its task folder. */
  launchDir: string;
  /** The workflows that the run has entered, with the names of their files. It may not change them. */
  workflows: { location: string; files: string[] }[];
}

export type JobResult =
  & {
    /** Why the result cannot stand: a confined step did what it may not, or no checkpoint was taken. */
    violation?: string;
    /** The checkpoint of the step's workspace. */
    saved?: SavedFiles;
  }
  & (
    | ({ kind: "script"; tags: Scan } & ScriptResult)
    | { kind: "turn"; turn: TurnResult; hasWrittenTag: boolean }
    /** Nothing ran. */
    | { kind: "not_started"; reason: string; isTransient?: boolean }
    /** The worker itself failed in mid-step. */
    | { kind: "crashed"; reason: string }
    | { kind: "interrupted" }
  );

export interface Report<Result = JobResult> {
  leaseId: string;
  result: Result;
  /** All that the attempt spent, if the worker knows the price. */
  spend?: Spend;
  /** Its tokens, for the engine to price, if not. */
  usage?: Usage;
}

export type ToolCall = { callId: string; name: string; detail: string };

export type Progress =
  /** Those in the step's environment, sent before it can show any. */
  | { kind: "secrets"; fingerprints: Fingerprint[] }
  /** For whoever is watching now. It is not stored. */
  | { kind: "output"; text: string }
  | { kind: "print"; content: string }
  /** A whole block of the model's text, or a notice such as an API retry. */
  | { kind: "note"; text: string }
  /** One message of the backend, as it sent it. */
  | { kind: "message"; message: JsonObject }
  | ({ kind: "tool_call" } & ToolCall)
  | ({ kind: "tool_result"; output: string; isError: boolean; durationMs: number } & ToolCall)
  /** The turn waits for a `Control` with this id, which is unique in the job. */
  | { kind: "permission_request"; requestId: number; request: PermissionRequest }
  /** The model has been given the person's message with this id. */
  | { kind: "delivered"; id: number }
  /** All that the turn has spent so far, and the conversation to resume if it is killed. */
  | { kind: "spend"; spend: Spend; conversation?: Conversation };

export type Control =
  | { kind: "stop" }
  /** No stored answer fits the request, so a person has been asked. */
  | { kind: "asked"; requestId: number }
  | { kind: "answer"; requestId: number; isAllowed: boolean }
  /** Those that are waiting come as soon as the job is watched, and any may come again. */
  | ({ kind: "message" } & PersonMessage);
