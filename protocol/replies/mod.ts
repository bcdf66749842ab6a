// The replies that routes may name, and that OpenAPI lists as its components.
//
// Building these schemas costs start-up time and memory, and only OpenAPI needs them. So all other
// code imports from this folder with `import type`.

export { Answered, Ask, AskPage, File, InboxAsk, Resolved, RunAsks, Told } from "./asks.ts";
export { BulkPage } from "./bulk.ts";
export {
  AttemptDetail,
  AttemptPage,
  Drawing,
  GroupPage,
  Overview,
  SummaryPage,
} from "./console.ts";
export { Health, Session, SignIn } from "./daemon.ts";
export {
  Definition,
  Registered,
  Schedule,
  Stored,
  Workflow,
  WorkflowList,
  WorkflowProblem,
} from "./definitions.ts";
export { Delivery, DeliveryDetail, DeliveryPage, DeliveryReceipt, Webhook } from "./deliveries.ts";
export { Diff } from "./diffs.ts";
export { Error, Refusal } from "./errors.ts";
export { Ack, Claimed, HistoryPage, Renewal } from "./leases.ts";
export { Limit } from "./limits.ts";
export { AuditEntry, Erasure } from "./maintenance.ts";
export {
  ForkedRun,
  Moved,
  Receipt,
  RetriedRun,
  Run,
  RunDetail,
  RunEventPage,
  RunPage,
  StartedRun,
  StepCause,
} from "./runs.ts";
export { Spend } from "./spend.ts";
export { Launched, Retried, RunStatus, StateRun } from "./state_runs.ts";
export {
  IngestReceipt,
  OtlpReceipt,
  Score,
  ScorePage,
  Scorer,
  Scoring,
  Span,
  Trace,
  TraceDetail,
  TracePage,
} from "./traces.ts";
export { WorkerList } from "./workers.ts";
