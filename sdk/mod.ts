// The SDK: a client, code workflows, a builder of step workflows and a worker, for Deno, Node and browsers.

export { type ClientOptions, Rayline } from "./client/client.ts";
export type { AnswerOptions, Ask, AskOutcome, Asks } from "./client/asks.ts";
export type { Definitions } from "./client/client.ts";
export type { Events, PublishOptions } from "./client/client.ts";
export type {
  BulkOptions,
  DiffOptions,
  ForkOptions,
  ListRunsOptions,
  MoveOptions,
  RetryOptions,
  RunLimits,
  Runs,
  SignalOptions,
  SpendOptions,
  StartOptions,
  WaitOptions,
  WatchOptions,
} from "./client/runs.ts";
export type { Schedule, Schedules } from "./client/client.ts";
export type {
  Delivery,
  DeliveryDetail,
  DeliveryFilter,
  Webhook,
  Webhooks,
} from "./client/webhooks.ts";
export type { Limit, Limits } from "./client/limits.ts";
export type { WorkerList, Workers } from "./client/workers.ts";
export type { ListScoresOptions, ListTracesOptions, Traces } from "./client/traces.ts";

export { type Workflow, workflow } from "./builder/workflow.ts";
export type { CodeWorkflow } from "./code/workflow.ts";
export { CancelledError, StepFailedError, WaitExpiredError } from "./code/errors.ts";
export { type LocalOptions, type LocalStep, runLocal } from "./code/run_local.ts";
export type { Members } from "./builder/nodes.ts";
export { type JsonSchema, type StandardSchema, type Typed, typed } from "./builder/schema.ts";
export type * from "./builder/options.ts";
export type { NotSucceeded, Outputs, Succeeded } from "./builder/prior_types.ts";

export { Worker, type WorkerOptions } from "./worker/worker.ts";

export type { RequestOptions, StreamOptions } from "./http/connection.ts";
export { fetchTransport } from "./http/transport.ts";
export type { Frame } from "./http/frames.ts";
export type { HttpReply, HttpRequest, Transport } from "./http/transport.ts";

export {
  ApiError,
  ConnectionError,
  type FailureOptions,
  RetryableError,
  RunFailedError,
  StepFailure,
  WaitTimeoutError,
} from "./errors.ts";
export type * from "./types/asks.ts";
export type * from "./types/code.ts";
export type * from "./types/definitions.ts";
export type * from "./types/handlers.ts";
export type * from "./types/runs.ts";
export type * from "./types/traces.ts";
