// Runs a workflow's function against its history. It does no I/O: a worker or `runLocal` drives it.
//
// The function sees one outcome at a time, lowest revision first, and the next only after a turn of
// the event loop, in which it has done all that follows from the last. A first run and a replay
// both go this way, so a race has the same winner in each.

import { messageOf } from "../errors.ts";
import { toJson } from "../json.ts";
import { nextTurn } from "../timers.ts";
import type { StepFunction } from "../types/code.ts";
import type { Handler } from "../types/handlers.ts";
import type { StepError } from "../types/runs.ts";
import type { HistoryEntry } from "../worker/lease.ts";
import { createContext } from "./context.ts";
import { CancelledError, StepFailedError, WaitExpiredError } from "./errors.ts";
import { runningStep } from "./inside_step.ts";
import type { Program } from "./workflow.ts";

export type { HistoryEntry };

export interface Call {
  kind: Exclude<HistoryEntry["value"]["kind"], "cancel">;
  key: string;
  /** Its options, as the daemon takes them. */
  fields: Record<string, unknown>;
  work?: StepFunction;
  /** Unset until the daemon has heard of it. */
  entry?: HistoryEntry;
  resolve(output: unknown): void;
  reject(error: Error): void;
}

export type Ending =
  | { output: unknown }
  | {
    thrown: unknown;
    /** The call that a retry of the run should take up again. */
    stepKey?: string;
    /** Whether a `catch` or a `finally` made calls once that one had failed. */
    hasCleanedUp?: boolean;
    /** The calls right after which it, or one of a map's items, threw an error of its own. */
    beforeThrow?: string[];
  };

const METHODS = { step: "step", sleep: "sleep", wait: "waitFor", ask: "ask", call: "call" };

export class Replay {
  readonly program: Program;
  /** Of the last entry that it has been given. */
  revision = 0;
  /** Set once the function has returned or thrown, or has been stopped. */
  ending: Ending | undefined;
  /** Whether `stop` has ended it. */
  isStopped = false;
  /** Set once the function has been told of a cancel. */
  cancel: CancelledError | undefined;
  /** Called when the function has made a call or has ended. */
  onChange: (call?: Call) => void = () => {};

  readonly #id = Symbol();
  #begin: (() => void) | undefined;
  /** The entries that the function has not asked for. */
  readonly #unclaimed = new Map<string, HistoryEntry>();
  /** The keys of those that are results of `at_most_once` steps. */
  readonly #unclaimedOnce = new Set<string>();
  /** The keys of those that came right before an error of the function's own, before a retry. */
  readonly #unclaimedBeforeThrow = new Set<string>();
  /** The keys that entries have in the history, by those that a rename has given their calls. */
  readonly #storedKeys = new Map<string, string>();
  /** The calls that the function is waiting for. */
  readonly #open = new Map<string, Call>();
  /** Those of them that whoever drives the replay has to act on. */
  readonly #due = new Set<Call>();
  /** Those of them that have an outcome, highest revision first. */
  readonly #settled: Call[] = [];
  #openSteps = 0;
  #cancelEntry: HistoryEntry | undefined;
  /** The call whose outcome the function saw last. */
  #lastSeenKey: string | undefined;
  readonly #beforeThrow = new Set<string>();
  /** The last outcome that the function saw, if that was a failure. */
  #lastFailedKey: string | undefined;
  /** The keys of the failures that the function has seen, numbered from 1. */
  readonly #failures = new Map<string, number>();
  /** By a context's prefix: how many failures there had been at its latest call. */
  readonly #failuresAtCall = new Map<string, number>();

  constructor(program: Program, runId: string, input: unknown) {
    this.program = program;
    const run = async () => await program.code(createContext(this, runId), input as never);
    this.#begin = () =>
      void run().then((output) => {
        this.#stopIfUndone();
        this.#end({ output });
      }, (thrown) => {
        this.noteThrown(thrown);
        const stepKey = keyBlamedBy(thrown) ?? this.#lastFailedKey;
        const hasCleanedUp = this.#hasCalledSince(stepKey);
        this.#end({ thrown, stepKey, hasCleanedUp, beforeThrow: [...this.#beforeThrow] });
      });
  }

  get openCount(): number {
    return this.#open.size;
  }

  /** A function that has ended still waits for its steps, but not for its other calls. */
  get isOver(): boolean {
    return this.isStopped || (this.ending !== undefined && this.#openSteps === 0);
  }

  /** Whether the function has been given every outcome that it waits for. */
  get isSettled(): boolean {
    return this.isStopped || this.#settled.length === 0;
  }

  /** Takes entries in the order of their revisions, and skips those that it has. */
  add(entries: HistoryEntry[]): void {
    for (const entry of entries) {
      if (entry.revision <= this.revision) continue;
      this.revision = entry.revision;
      const call = this.#open.get(entry.key);
      if (entry.value.kind === "cancel") this.#cancelEntry = entry;
      else if (call) this.#match(call, entry);
      else {
        this.#unclaimed.set(entry.key, entry);
        if (entry.value.effect === "at_most_once") this.#unclaimedOnce.add(entry.key);
        if (entry.value.before_throw) this.#unclaimedBeforeThrow.add(entry.key);
        const key = renamedKey(entry.key, this.program.renamed);
        if (key !== entry.key) this.#storedKeys.set(key, entry.key);
      }
    }
  }

  /** Lets the function go as far as its history takes it. Call it once at a time. */
  async settle(): Promise<void> {
    const begin = this.#begin;
    this.#begin = undefined;
    begin?.();
    if (begin) await turn();
    while (this.#deliverNext()) await turn();
  }

  /** The calls that are new, and the steps whose turn has come. Call it after `settle`. */
  takeDue(): Call[] {
    const due = [...this.#due].filter(({ kind }) => kind === "step" || !this.ending);
    this.#due.clear();
    if (due.length > 0 && !this.ending && !this.cancel) this.#stopIfUndone();
    const [earlier] = this.#unclaimedOnce;
    const once = earlier ? due.filter(isAtMostOnce) : [];
    if (once.length > 0 && once.length === this.#openSteps) {
      const { key } = once[0]!;
      const rename = JSON.stringify({ [nameOf(earlier!)]: nameOf(key) });
      this.stop(
        `step "${key}" is at_most_once, and so was "${earlier}", which has run but which the code ` +
          `no longer reaches. If it was renamed, give the workflow the option renamed: ${rename} ` +
          "and retry the run. If they are different steps, retry with --force",
        earlier,
      );
    }
    if (this.isStopped) return [];
    // They wait for the other steps, behind which the code may yet reach the earlier one.
    for (const call of once) this.#due.add(call);
    return once.length > 0 ? due.filter((call) => !isAtMostOnce(call)) : due;
  }

  /** For a new lease: what was taken under the last one may never have reached the daemon. */
  renew(): void {
    for (const call of this.#open.values()) {
      if (!call.entry || call.entry.value.status === "ready") this.#due.add(call);
    }
  }

  handlerOf({ key, work }: Call): Handler {
    return (context) => runningStep().run({ owner: this.#id, key }, () => work!(context));
  }

  /** Ends the run with an error that its function cannot catch. */
  stop(message: string, stepKey?: string, hasCleanedUp?: boolean): void {
    if (this.isStopped) return;
    this.isStopped = true;
    this.ending = { thrown: new Error(message), stepKey, hasCleanedUp };
    this.onChange();
  }

  /** Stops the run, and the code that made the bad call. */
  refuse(message: string, stepKey?: string): never {
    this.stop(message, stepKey);
    throw new TypeError(message);
  }

  /** The function, or one of a map's items, has thrown. */
  noteThrown(thrown: unknown): void {
    const isOwn = keyBlamedBy(thrown) === undefined && !this.cancel;
    if (isOwn && this.#lastSeenKey !== undefined) this.#beforeThrow.add(this.#lastSeenKey);
  }

  /** The context with this prefix is about to make a call, or begin a map. */
  beforeCall(prefix: string, name: string): void {
    if (this.#failures.size > 0) this.#failuresAtCall.set(prefix, this.#failures.size);
    const step = runningStep().getStore();
    if (step?.owner !== this.#id) return;
    this.refuse(
      `step "${step.key}" calls the workflow's context for "${name}", which a replay would ` +
        "skip. Make that call before or after the step",
      step.key,
    );
  }

  ask(asked: Pick<Call, "kind" | "key" | "fields" | "work">): Promise<unknown> {
    const outcome = new Promise((resolve, reject) => {
      // What the function left running in the background goes no further.
      if (this.ending) return;
      const key = !this.#unclaimed.has(asked.key) && this.#storedKeys.get(asked.key) || asked.key;
      const call = { ...asked, key, resolve, reject };
      const entry = this.#unclaimed.get(call.key);
      this.#unclaimed.delete(call.key);
      this.#unclaimedOnce.delete(call.key);
      this.#unclaimedBeforeThrow.delete(call.key);
      this.#open.set(call.key, call);
      if (call.kind === "step") this.#openSteps++;
      if (entry) this.#match(call, entry);
      else this.#due.add(call);
      this.onChange(call);
    });
    // A call may fail before the function awaits it, which must not end the process.
    outcome.catch(() => {});
    return outcome;
  }

  #match(call: Call, entry: HistoryEntry): void {
    const { kind, status } = entry.value;
    if (kind !== call.kind) {
      return this.stop(
        `"${call.key}" was a ctx.${METHODS[kind as Call["kind"]]} in this run, and is now a ` +
          `ctx.${METHODS[call.kind]}. Give the new call another name, and retry the run`,
      );
    }
    call.entry = entry;
    if (status === "ready" || status === "started") return void this.#due.add(call);
    this.#due.delete(call);
    if (status === "waiting") return;
    let [low, high] = [0, this.#settled.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#settled[middle]!.entry!.revision > entry.revision) low = middle + 1;
      else high = middle;
    }
    this.#settled.splice(low, 0, call);
  }

  #deliverNext(): boolean {
    if (this.isStopped) return false;
    const nextRevision = this.#settled.at(-1)?.entry?.revision ?? Infinity;
    const cancel = this.#cancelEntry;
    if (cancel && cancel.revision < nextRevision && this.#open.size > 0) {
      this.#cancelEntry = undefined;
      this.cancel = new CancelledError(cancel.value.output as CancelledError["runStatus"]);
      this.#settled.length = 0;
      for (const call of [...this.#open.values()]) this.#close(call).reject(this.cancel);
      return true;
    }
    const call = this.#settled.pop();
    if (!call) return false;
    const { key, kind, entry } = this.#close(call);
    const { output, error } = entry!.value;
    this.#lastSeenKey = key;
    this.#lastFailedKey = error && key;
    if (error) this.#failures.set(key, this.#failures.size + 1);
    if (!error) call.resolve(output);
    else if (kind === "wait" || kind === "ask") call.reject(new WaitExpiredError(key));
    else call.reject(new StepFailedError(key, error as StepError));
    return true;
  }

  /**
   * Nothing shows whether the call before an error was made by a `catch` or a `finally`. But if it
   * was, the mended code goes on without making it first.
   */
  #stopIfUndone(): void {
    const [key] = this.#unclaimedBeforeThrow;
    if (key === undefined) return;
    const message = `"${key}" ran just before the function threw, and the code now goes on ` +
      "without it. If it undid earlier work, fork the run to do that work again. If not, force a retry";
    this.stop(message, undefined, true);
  }

  /** Only the contexts that the failure passed through count, and not a map's other items. */
  #hasCalledSince(failedKey = ""): boolean {
    const failure = this.#failures.get(failedKey) ?? Infinity;
    return [...this.#failuresAtCall]
      .some(([prefix, count]) => count >= failure && failedKey.startsWith(prefix));
  }

  #close(call: Call): Call {
    this.#open.delete(call.key);
    this.#due.delete(call);
    if (call.kind === "step") this.#openSteps--;
    return call;
  }

  #end(ending: Ending): void {
    this.ending ??= ending;
    this.onChange();
  }
}

function isAtMostOnce({ fields }: Call): boolean {
  return fields.effect === "at_most_once";
}

export function nameOf(key: string): string {
  return key.replace(/^.*\/|#\d+$/g, "");
}

/** A key has a name for each map that its call is in, and then the call's own. */
function renamedKey(key: string, renamed: Program["renamed"]): string {
  if (!renamed) return key;
  return key.replace(
    /(?<=^|\/)[^[#]+/g,
    (name) => Object.hasOwn(renamed, name) ? renamed[name]! : name,
  );
}

function turn(): Promise<void> {
  return new Promise((resolve) => nextTurn(resolve));
}

/** The failed call behind an error, which may wrap it as its `cause` or among its `errors`. */
function keyBlamedBy(thrown: unknown, depth = 0): string | undefined {
  if (thrown instanceof StepFailedError || thrown instanceof WaitExpiredError) {
    return thrown.stepKey;
  }
  if (!(thrown instanceof Error) || depth > 8) return undefined;
  return keyBlamedBy(thrown instanceof AggregateError ? thrown.errors[0] : thrown.cause, depth + 1);
}

/** Stops the run, and gives nothing, if the value cannot be written. */
export function jsonOrStop(replay: Replay, key: string, value: object): string | undefined {
  try {
    return toJson(value);
  } catch (error) {
    const fix = "Use plain data, with no cycle";
    replay.stop(`step "${key}": a value is not JSON (${messageOf(error)}). ${fix}`, key);
  }
}
