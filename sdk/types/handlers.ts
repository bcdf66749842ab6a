import type { DefinitionDocument } from "./definitions.ts";
import type { Correlation, Usage } from "./runs.ts";

/** A step's code. `prior` holds the results of the steps before it, by id. */
export type Handler<Input = unknown, Prior = unknown, Output = unknown> = (
  ctx: StepContext,
  input: Input,
  prior: Prior,
) => Output;

/** A built workflow, whatever its types. */
export interface Servable {
  document(): DefinitionDocument;
  handlers(): Map<string, Handler>;
}

export interface StepContext {
  readonly runId: string;
  readonly stepKey: string;
  /** Counts from 0. */
  readonly attempt: number;
  /** The same for every attempt of this step in this run: pass it to the services you call. */
  readonly idempotencyKey: string;
  readonly traceId: string;
  readonly correlation: Correlation;
  /** The run's state, with this step's changes so far. */
  readonly state: Readonly<Record<string, unknown>>;
  /** Aborts when the step's result is no longer wanted: a cancel, a lost lease or its deadline. */
  readonly signal: AbortSignal;
  /** Sets top-level keys of the run's state. They are stored only if the step completes. */
  setState(changes: Record<string, unknown>): void;
  /**
   * Sets the tokens that the step used outside its spans. The run is charged even if it fails.
   * A provider's own object will do, with the model added: `{ model, ...response.usage }`.
   */
  setUsage(usage: Usage | object): void;
  /** Records `work` in the run's trace, under this step. The span's usage is added to the step's. */
  withSpan: WithSpan;
}

export type WithSpan = <Result>(
  nameOrOptions: string | SpanOptions,
  work: (span: OpenSpan) => Result,
) => Promise<Awaited<Result>>;

export interface SpanOptions {
  name: string;
  /** Usually `model_generation`, `tool_call`, `retrieval` or, by default, `generic`. */
  kind?: string;
  input?: unknown;
  model?: string;
  provider?: string;
  /** Such as `temperature` and `maxTokens`. */
  modelParameters?: Record<string, unknown>;
  attributes?: Record<string, unknown>;
  metadata?: Record<string, unknown>;
  tags?: string[];
}

export interface OpenSpan {
  readonly spanId: string;
  /** Records this in place of what the work returns. */
  setOutput(output: unknown): void;
  /** Sets the tokens that the span used outside its children. */
  setUsage(usage: Usage | object): void;
  setAttributes(attributes: Record<string, unknown>): void;
  /** Records `work` as a child of this span. */
  withSpan: WithSpan;
}
