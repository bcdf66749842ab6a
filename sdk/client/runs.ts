import { fromWire, toWire } from "../casing.ts";
import { RunFailedError, WaitTimeoutError } from "../errors.ts";
import type { Connection } from "../http/connection.ts";
import { isOutage, retrying } from "../http/retry.ts";
import { toJson } from "../json.ts";
import { givenOrRandomKey } from "../random.ts";
import { after, onAbort } from "../timers.ts";
import type { Replies } from "../types/replies.ts";
import type {
  BulkResult,
  Correlation,
  Diff,
  Moved,
  Page,
  Receipt,
  Run,
  RunDetail,
  RunEvent,
  RunResult,
  RunStatus,
  Spend,
  StepCause,
} from "../types/runs.ts";
import { MAX_HOLD_MS, RUNS_PATH, StartBatcher } from "./start_batcher.ts";
import { endedRun, watchRun } from "./watch.ts";

/** Each that is given replaces the workflow's own, for this run. */
export interface RunLimits {
  maxCostUsd?: number;
  maxSteps?: number;
  runTimeoutMs?: number;
}

export interface StartOptions extends RunLimits {
  /** A step workflow's id or a state workflow's. */
  definitionId: string;
  version?: number;
  input?: unknown;
  /** Names the run, in place of the workflow's `title`. */
  title?: string;
  correlation?: Omit<Correlation, "project" | "runId">;
  /** For the prompts of a state workflow. */
  model?: string;
  /** Gives a state workflow a git worktree, though its manifest names no workspace. */
  worktree?: true;
  /** A second start with it gives the first one's run. By default each call has its own. */
  idempotencyKey?: string;
}

export interface ListRunsOptions {
  /** Words to find in a run's title, ids, workflow, idempotency key, input and error. */
  q?: string;
  /** The last six characters of a run's id, as the web UI shows them. */
  shortId?: string;
  status?: RunStatus;
  definitionId?: string;
  limit?: number;
  cursor?: string;
}

/** Chooses runs by `definitionId`, by `status` or by both. */
export interface BulkOptions {
  definitionId?: string;
  status?: RunStatus;
  /** Only those older than this: a time ago such as `30d`, or the `before` that a dry run gave. */
  before?: string;
  /** Only says what would be done, and what would be refused. */
  dryRun: boolean;
  /** Gets the account so far after each 100 runs, which an error would otherwise lose. */
  onProgress?(soFar: BulkResult): void;
}

export interface SpendOptions {
  /** By default `workflow`. A child's cost counts for its root run's workflow. */
  by?: Spend["by"];
  /** Such as `7d`, `12h`, `2027-01-31` or an RFC 3339 time. By default, ever. */
  since?: string;
  /** Written as `since` is. A date is included. */
  until?: string;
  /** Where the days begin. By default this machine's. */
  timezone?: string;
  /** Only these, by day or by workflow. `*` stands for any text. */
  workflows?: string[];
}

export interface WatchOptions {
  /** The last `seq` already seen. */
  after?: number;
  signal?: AbortSignal;
}

export interface WaitOptions {
  /** Then a `WaitTimeoutError` is thrown, and the run goes on. By default there is no limit. */
  timeoutMs?: number;
  signal?: AbortSignal;
}

export interface RetryOptions extends RunLimits {
  /** The stopped agent of a state run goes to this state, and does not run its own again. */
  goto?: string;
  /** For the state that `goto` names. */
  input?: string;
  /** Records the stopped step as done, with this output. Use `null` for none. */
  output?: unknown;
  /** The key of the step that `goto` or `output` is for, where several have stopped. */
  step?: string;
  /** Also repeats an `at_most_once` step whose outcome is unknown, and goes on after a clean-up. */
  force?: boolean;
  /** The retried agents begin new conversations. Use it when the old ones are lost. */
  fresh?: boolean;
}

export interface ForkOptions extends RunLimits {
  /** A step's key, or a step's name for its last visit. */
  at: string;
  /** Given to that step in place of its own. */
  input?: unknown;
  /** By default the original's. */
  title?: string;
  /** That step begins a new conversation. */
  fresh?: boolean;
  /** Goes ahead though `at_most_once` steps that have run may run again. */
  force?: boolean;
  /** A second fork with it gives the first one's run. By default each call has its own. */
  idempotencyKey?: string;
}

/** Each takes a step's key, or its name for the last visit. With neither, the whole run. */
export interface DiffOptions {
  /** The changes before that step, which a fork there would start with. */
  at?: string;
  /** Only that step's own changes. */
  step?: string;
}

export interface MoveOptions {
  /** Of a step workflow. By default the highest. */
  version?: number;
  /** Only says what the move would do, or throws why it is refused. */
  dryRun?: boolean;
}

export interface SignalOptions {
  /** The name of the event that the run waits for, or a state workflow's ask id. */
  event: string;
  payload?: unknown;
  /** The wait's key, where the run waits on the event more than once. */
  key?: string;
  /** The wait's step, where their keys are the same too. */
  stepKey?: string;
  /** One of an ask's choices. `payload` is then the comment. */
  choice?: string;
  /** A repeat of it within a day is a `duplicate`. By default each call has its own. */
  eventId?: string;
}

export class Runs {
  readonly #connection: Connection;
  readonly #batcher: StartBatcher;

  constructor(connection: Connection) {
    this.#connection = connection;
    this.#batcher = new StartBatcher(connection);
  }

  /** Starts a run. If its idempotency key was used before, gives that run with `alreadyStarted`. */
  start(options: StartOptions): Promise<Run & { alreadyStarted?: true }> {
    return this.#connection.call("POST", RUNS_PATH, { body: this.#startBody(options) });
  }

  /** The run with its attempts, timers and open waits. */
  get(runId: string): Promise<RunDetail> {
    return this.#connection.call("GET", pathOf(runId));
  }

  /** One page of the project's runs, most recently updated first. */
  list(options: ListRunsOptions = {}): Promise<{ runs: Run[]; page: Page }> {
    const { project } = this.#connection;
    return this.#connection.call("GET", RUNS_PATH, { query: { project, ...options } });
  }

  /** What the project's runs have cost, deleted ones too. */
  spend(options: SpendOptions = {}): Promise<Spend> {
    const { timezone = new Intl.DateTimeFormat().resolvedOptions().timeZone } = options;
    const { project } = this.#connection;
    const query = { project, ...options, timezone, workflows: options.workflows?.join(",") };
    return this.#connection.call("GET", "/v1/api/spend", { query });
  }

  /**
   * Ends the run and its children. A run that has ended stays as it is. One with a clean-up is
   * `running` until that is over, unless `force` stops it.
   */
  cancel(runId: string, options: { force?: boolean } = {}): Promise<Run> {
    return this.#connection.call("POST", `${pathOf(runId)}/cancel`, { body: options });
  }

  /** Resumes a root run that failed or was cancelled, or its paused agents. */
  retry(runId: string, options: RetryOptions = {}): Promise<Run & { changedStates: string[] }> {
    return this.#connection.call("POST", `${pathOf(runId)}/retry`, {
      body: options,
      repeatable: false,
    });
  }

  /** Deletes an ended run with its children, files and trace. It needs the `admin` scope. */
  async delete(runId: string): Promise<void> {
    await this.#connection.call("DELETE", pathOf(runId), { repeatable: false });
  }

  /** Cancels the live runs that match. */
  cancelMany(options: BulkOptions): Promise<BulkResult> {
    return this.#bulk("cancel", options);
  }

  /** Retries the runs that match: those that failed or timed out, unless `status` names others. */
  retryMany(options: BulkOptions): Promise<BulkResult> {
    return this.#bulk("retry", options);
  }

  /** Deletes the ended runs that match. It needs the `admin` scope. */
  deleteMany(options: BulkOptions): Promise<BulkResult> {
    return this.#bulk("delete", options);
  }

  /** Starts a new run at one of this run's steps. `notes` say what could not be restored. */
  fork(runId: string, options: ForkOptions): Promise<Run & { notes: string[] }> {
    const body = { ...options, idempotencyKey: givenOrRandomKey(options.idempotencyKey) };
    return this.#connection.call("POST", `${pathOf(runId)}/fork`, { body });
  }

  /** Puts a live run on its workflow as it is now. It is a 409 if what the run needs is gone. */
  move(runId: string, options: MoveOptions = {}): Promise<Moved> {
    return this.#connection.call("POST", `${pathOf(runId)}/move`, { body: options });
  }

  /** Answers this run's open wait or ask. With none open it is a 404: a signal never parks. */
  signal(runId: string, options: SignalOptions): Promise<Receipt> {
    const body = { ...options, eventId: givenOrRandomKey(options.eventId) };
    return this.#connection.call("POST", `${pathOf(runId)}/signal`, { body });
  }

  /** Tells an agent (`main`, unless one is named) something, in its running turn or its next. */
  tell(
    runId: string,
    options: { text: string; agent?: string },
  ): Promise<{ runId: string; agentId: string; messageId: number }> {
    return this.#connection.call("POST", `${pathOf(runId)}/tell`, {
      body: options,
      repeatable: false,
    });
  }

  /** One page of the journal. */
  events(
    runId: string,
    options: { after?: number; limit?: number } = {},
  ): Promise<{ events: RunEvent[]; hasMore: boolean }> {
    return this.#connection.call("GET", `${pathOf(runId)}/events`, { query: options });
  }

  /** The earlier steps whose results a step read, nearest first. */
  cause(runId: string, options: { step: string; maxDepth?: number }): Promise<StepCause> {
    return this.#connection.call("GET", `${pathOf(runId)}/cause`, { query: options });
  }

  /** What the run has changed in its workspace, file by file. Long files are cut. */
  diff(runId: string, options: DiffOptions = {}): Promise<Diff> {
    return this.#connection.call("GET", `${pathOf(runId)}/diff`, { query: options });
  }

  /** All of those changes, for `git apply`. Read it by `text()`, or by `body` for the exact bytes. */
  patch(runId: string, options: DiffOptions = {}): Promise<Response> {
    return this.#connection.download(`${pathOf(runId)}/patch`, { ...options });
  }

  /** The journal, live, to the run's end. Each event comes once, however often the daemon restarts. */
  watch(runId: string, { after, signal }: WatchOptions = {}): AsyncGenerator<RunEvent, void> {
    return watchRun(this.#connection, pathOf(runId), after ?? -1, signal);
  }

  /** The run's result, through any outage. Any ending but success throws a `RunFailedError`. */
  async wait<Output = unknown>(
    runId: string,
    options: WaitOptions = {},
  ): Promise<RunResult<Output>> {
    const { timeoutMs = Infinity, signal } = options;
    const waiting = new AbortController();
    const cancelTimer = after(timeoutMs, () => waiting.abort(new WaitTimeoutError(runId)));
    const stopListening = onAbort(signal, () => waiting.abort(signal?.reason));
    try {
      return resultOf(await endedRun(this.#connection, pathOf(runId), waiting.signal));
    } finally {
      cancelTimer();
      stopListening();
    }
  }

  /** `start`, then `wait`. A short run takes a single request. */
  async startAndWait<Output = unknown>(
    options: StartOptions & WaitOptions,
    waitOptions?: WaitOptions,
  ): Promise<RunResult<Output>> {
    const { timeoutMs = Infinity, signal, ...start } = { ...options, ...waitOptions };
    const deadlineMs = performance.now() + timeoutMs;
    const body = this.#startBody(start);
    // A held start must be retried for as long as a wait, or a restart would lose the run's id.
    // So it is used only once the daemon has answered, and a wrong address still fails at once.
    const run = this.#connection.hasBeenAnswered
      ? await this.#startAndHold(body, deadlineMs, signal)
      : await this.#connection.call<Run>("POST", RUNS_PATH, { body, signal });
    if (run.status !== "running") return resultOf(run);
    return await this.wait(run.runId, { timeoutMs: deadlineMs - performance.now(), signal });
  }

  async #bulk(action: string, { onProgress, ...filter }: BulkOptions): Promise<BulkResult> {
    const { project } = this.#connection;
    const all: BulkResult = { dryRun: filter.dryRun, before: "", done: [], refused: [], notes: [] };
    let cursor: string | undefined;
    do {
      const body = { project, ...filter, before: all.before || filter.before, cursor };
      const { before, done, refused, note, page }: Replies["BulkPage"] = await this.#connection
        .call("POST", `/v1/api/bulk/${action}`, { body, repeatable: filter.dryRun });
      all.before = before;
      all.done.push(...done);
      all.refused.push(...refused);
      if (note) all.notes.push(note);
      onProgress?.(all);
      cursor = page.nextCursor;
    } while (cursor);
    return all;
  }

  #startBody(options: StartOptions): object {
    const { project } = this.#connection;
    return { project, ...options, idempotencyKey: givenOrRandomKey(options.idempotencyKey) };
  }

  /** The daemon answers when the run has ended, or when the time asked for is up. */
  async #startAndHold(body: object, deadlineMs: number, signal?: AbortSignal): Promise<Run> {
    const leftMs = (): number => Math.max(0, Math.ceil(deadlineMs - performance.now()));
    const json = toJson(toWire(body));
    const send = (): Promise<unknown> =>
      this.#batcher.send(json, Math.min(leftMs(), MAX_HOLD_MS), signal);
    const shouldRetry = (error: unknown): boolean => isOutage(error) && leftMs() > 0;
    return fromWire(await retrying(send, { shouldRetry, signal }));
  }
}

function pathOf(runId: string): string {
  return `${RUNS_PATH}/${encodeURIComponent(runId)}`;
}

function resultOf<Output>(run: Run): RunResult<Output> {
  const { status, output, costUsd, stepsUsed, traceId } = run;
  if (status !== "succeeded") throw new RunFailedError(run);
  return { status, output: output as Output, costUsd, stepsUsed, traceId, run };
}
