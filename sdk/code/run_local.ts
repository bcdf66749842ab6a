// Runs a code workflow in this process, for a test. It plays the daemon to the worker's own replay.

import { parseExactly, type ParseJson, toJson } from "../json.ts";
import { randomHex } from "../random.ts";
import type { Answer } from "../types/asks.ts";
import type { StepContext } from "../types/handlers.ts";
import type { StepError } from "../types/runs.ts";
import { Job } from "../worker/job.ts";
import type { Lease } from "../worker/lease.ts";
import type { Outcome } from "../worker/result.ts";
import { CancelledError } from "./errors.ts";
import { type Call, type Ending, type HistoryEntry, jsonOrStop, nameOf, Replay } from "./replay.ts";
import { OPTION_OF, StandIns } from "./stand_ins.ts";
import type { CodeWorkflow } from "./workflow.ts";

type Data = string | number | bigint | boolean | object | null | undefined;

/** By a call's key, such as `docs[3]/review`, or else by its name. A function gives the value. */
type ByCall<Value, Given> = Record<string, Value | ((given: Given, key: string) => unknown)>;

export interface LocalOptions<Input = unknown> {
  input?: Input;
  /** A string is the choice, or the text if the ask has no choices. A function gets the question. */
  answers?: ByCall<string | Partial<Answer>, string>;
  /** Payloads. A function gets the key that the wait names. */
  events?: ByCall<Data, string>;
  /** Results, in place of running those steps. */
  steps?: ByCall<Data, StepContext>;
  /** The outputs of child runs. A function gets the input. */
  calls?: ByCall<Data, unknown>;
  /** A call's key or name. The run is cancelled as that call is made, which then does not run. */
  cancelAt?: string;
  /** Give it the one that your worker's client has, if any. */
  parseJson?: ParseJson;
}

export interface LocalStep {
  key: string;
  kind: "step" | "sleep" | "wait" | "ask" | "call";
  status: "succeeded" | "failed" | "timed_out";
  output?: unknown;
  error?: Pick<StepError, "class" | "message">;
}

const RUN_ID = "run_local";

/**
 * Runs a code workflow with no daemon, and with no time spent in sleeps, timeouts or backoff. It
 * throws what the function throws. It also throws if a replay does not do what the first run did,
 * or if the function returns without reaching one of the stand-ins.
 *
 * ```ts
 * const { output } = await runLocal(refund, { input: order, answers: { approve: "yes" } });
 * ```
 */
export async function runLocal<Input, Output>(
  workflow: CodeWorkflow<Input, Output>,
  options: LocalOptions<NoInfer<Input>> = {},
): Promise<{ output: Output; steps: LocalStep[] }> {
  const copy = <Value>(value: Value) => copyOf(value, options);
  const begin = () => new Replay(workflow, RUN_ID, copy(options.input) ?? undefined);
  const replay = begin();
  const first = new LocalRun(replay, options);
  const ending = await first.finish();
  if ("thrown" in ending && replay.isStopped) throw ending.thrown;

  const again = begin();
  const calls: string[] = [];
  again.onChange = (call) => call && calls.push(call.key);
  again.add(copy(first.history));
  await again.settle();
  checkSame([first.calls, ending], [calls, again.ending]);
  if ("thrown" in ending) throw ending.thrown;
  first.standIns.checkAllReached(first.calls);
  if (options.cancelAt !== undefined && !replay.cancel) {
    throw new Error(`cancelAt names "${options.cancelAt}", which the run never reached`);
  }
  const steps = first.history.filter(({ value }) => value.kind !== "cancel")
    .map(({ key, value }) => ({ key, ...value }) as LocalStep);
  return { output: copy(ending.output) as Output, steps };
}

class LocalRun {
  readonly history: HistoryEntry[] = [];
  /** Their keys, in the order in which they were made. */
  readonly calls: string[] = [];
  readonly standIns: StandIns;
  readonly #replay: Replay;
  readonly #options: LocalOptions;
  readonly #timers: { dueMs: number; fire(): void }[] = [];
  readonly #unanswered: Call[] = [];
  #nowMs = Date.now();
  readonly #running = new Set<Job>();
  #state = {};
  #wake = () => {};

  constructor(replay: Replay, options: LocalOptions) {
    this.#replay = replay;
    this.#options = options;
    this.standIns = new StandIns(options, String(replay.program.code));
    replay.onChange = (call) => {
      if (call) {
        this.calls.push(call.key);
        this.standIns.noteReached(call);
      }
      this.#wake();
    };
  }

  /** Steps take no time, so the clock moves only while none is running. */
  async finish(): Promise<Ending> {
    const replay = this.#replay;
    while (true) {
      const woken = new Promise<void>((resolve) => this.#wake = resolve);
      await replay.settle();
      // A step may have ended between the replay's last look and here.
      if (!replay.isSettled) continue;
      const due = replay.takeDue();
      if (due.some((call) => this.#isCancelledAt(call))) this.#cancel();
      else due.forEach((call) => this.#begin(call));
      if (due.length > 0) continue;
      if (this.#running.size === 0 && replay.isOver) return replay.ending!;
      if (this.#running.size > 0 || replay.openCount === 0) {
        await woken;
        continue;
      }
      const timer = this.#timers.pop();
      if (!timer) throw waitsForEver(this.#unanswered[0]!);
      this.#nowMs = Math.max(this.#nowMs, timer.dueMs);
      timer.fire();
    }
  }

  #isCancelledAt({ key }: Call): boolean {
    const { cancelAt } = this.#options;
    return !this.#replay.cancel && (key === cancelAt || nameOf(key) === cancelAt);
  }

  #cancel(): void {
    for (const job of this.#running) job.drop(new CancelledError("cancelled"));
    this.#running.clear();
    this.#timers.length = this.#unanswered.length = 0;
    this.#record({ key: "(cancel)", kind: "cancel" }, { status: "succeeded", output: "cancelled" });
  }

  #begin(call: Call): void {
    const { kind, key, fields } = call;
    if (this.#replay.isStopped) return;
    if (kind === "step") return this.#attempt(call, 0);
    if (kind === "sleep") {
      const atMs = fields.at === undefined ? undefined : new Date(fields.at as string).getTime();
      const delayMs = atMs === undefined ? Number(fields.ms) : atMs - this.#nowMs;
      return this.#after(delayMs, () => this.#record(call, { status: "succeeded" }));
    }
    const standIn = this.standIns.find(call);
    if (standIn) {
      const input = copyOf(fields.input, this.#options);
      const given = { ask: fields.question, wait: fields.key, call: input }[kind];
      return this.#after(0, () =>
        this.#run(call, 0, async () => {
          const value = await standIn(given, key);
          return kind === "ask" ? this.#answerOf(call, value) : value;
        }));
    }
    if (fields.timeout_ms === undefined) return void this.#unanswered.push(call);
    const error = { class: "fatal", message: "timed out" };
    this.#after(
      Number(fields.timeout_ms),
      () => this.#record(call, { status: "timed_out", error }),
    );
  }

  #attempt(call: Call, attempt: number): void {
    const standIn = this.standIns.find(call);
    const objection = !standIn && this.standIns.objectionTo(call);
    if (objection) return this.#replay.stop(objection);
    const handler = this.#replay.handlerOf(call);
    this.#run(call, attempt, (step) => standIn ? standIn(step, call.key) : handler(step, 0, 0));
  }

  #run(call: Call, attempt: number, work: (step: StepContext) => unknown): void {
    const { key, fields } = call;
    const lease: Partial<Lease> = {
      run_id: RUN_ID,
      step_key: key,
      attempt,
      effect: fields.effect as Lease["effect"],
      deadline_ms: fields.step_timeout_ms as number | undefined,
      idempotency_key: `${RUN_ID}:${key}`,
      state: this.#state,
      correlation: { run_id: RUN_ID, project: "default" },
      trace_id: randomHex(16),
      span_id: randomHex(8),
    };
    const job = new Job(lease as Lease, { add() {} }, (outcome) => {
      this.#running.delete(job);
      this.#end(call, attempt, outcome);
      this.#wake();
    });
    this.#running.add(job);
    job.run(work);
  }

  #end(call: Call, attempt: number, outcome: Outcome): void {
    if (!("error" in outcome)) {
      this.#state = { ...this.#state, ...outcome.state as object };
      return this.#record(call, { status: "succeeded", output: outcome.output as never });
    }
    const { class: errorClass, message, details } = outcome.error;
    const { max_attempts: maxAttempts = 1 } = Object(call.fields.retry);
    if (errorClass === "retryable" && attempt + 1 < maxAttempts) this.#attempt(call, attempt + 1);
    else if (call.kind === "ask" || call.kind === "wait") {
      this.#replay.stop(`The stand-in for "${call.key}" failed: ${message}`);
    } else {
      const error = { class: errorClass, message, details: details as never };
      this.#record(call, { status: "failed", error });
    }
  }

  #record(
    { key, kind }: { key: string; kind: HistoryEntry["value"]["kind"] },
    outcome: Omit<HistoryEntry["value"], "kind">,
  ): void {
    const entry = { key, revision: this.history.length + 1, value: { kind, ...outcome } };
    const json = jsonOrStop(this.#replay, key, entry);
    if (json === undefined) return;
    const { parseJson = parseExactly } = this.#options;
    this.history.push(parseJson(json) as HistoryEntry);
    this.#replay.add([parseJson(json) as HistoryEntry]);
  }

  /** The timers are kept latest first. Those that fall due together fire in the order set. */
  #after(delayMs: number, fire: () => void): void {
    const dueMs = this.#nowMs + delayMs;
    const index = this.#timers.findIndex((timer) => timer.dueMs <= dueMs);
    this.#timers.splice(index === -1 ? this.#timers.length : index, 0, { dueMs, fire });
  }

  #answerOf({ fields }: Call, given: unknown): object {
    const choices = fields.choices as string[] | undefined;
    const answer = typeof given === "string"
      ? { [choices ? "choice" : "text"]: given }
      : Object(given);
    if (choices && !choices.includes(answer.choice)) {
      throw new Error(`its choice must be one of: ${choices.join(", ")}`);
    }
    if (fields.schema !== undefined && answer.value === undefined) {
      throw new Error("the ask has a schema, so its answer needs a value: { choice?, value }");
    }
    const who = fields.who as string[] | undefined;
    const { by = who?.[0] ?? "tester" } = answer;
    if (who && !who.includes(by)) {
      throw new Error(`${by} may not answer: it is for ${who.join(", ")}`);
    }
    return { text: "", ...answer, by };
  }
}

function copyOf<Value>(value: Value, { parseJson = parseExactly }: LocalOptions): Value {
  return value === undefined ? value : parseJson(toJson(value)) as Value;
}

function waitsForEver({ kind, key }: Call): Error {
  const option = OPTION_OF[kind as keyof typeof OPTION_OF];
  return new Error(
    `The run waits at "${key}". Give runLocal ${option}: { ${JSON.stringify(nameOf(key))}: … }`,
  );
}

type Trace = [calls: string[], ending: Ending | undefined];

function checkSame(...traces: [Trace, Trace]): void {
  const [first, second] = traces.map(([calls, ending]) => [
    ...calls.map((key) => `called "${key}"`),
    !ending
      ? "waited"
      : "output" in ending
      ? `returned ${toJson(ending.output)}`
      : `threw ${ending.thrown}`,
  ]) as [string[], string[]];
  const at = first.findIndex((event, index) => event !== second[index]);
  if (at === -1) return;
  throw new Error(
    `The function ${first[at]!.slice(0, 200)}, but in a replay it ${second[at]!.slice(0, 200)}. ` +
      "Put whatever can change, such as the time or a random number, in a step",
  );
}
