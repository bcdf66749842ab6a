// The daemon's replies in camelCase, derived from the schemas in `protocol/`.

import type { Json } from "../../core/base/json.ts";
import type * as Wire from "../../protocol/replies/mod.ts";

type CamelCase<Name> = Name extends `${infer Head}_${infer Rest}`
  ? `${Head}${Capitalize<CamelCase<Rest>>}`
  : Name;

/** What `fromWire` makes of a value. The user's own data becomes `unknown`. */
type FromWire<Value> = Json extends Value ? unknown
  : Value extends (infer Item)[] ? FromWire<Item>[]
  : Value extends object ? { [Name in keyof Value as CamelCase<Name>]: FromWire<Value[Name]> }
  : Exclude<Value, null>;

// The compiler writes a constant's inferred type out in full, so the published declarations import
// neither `protocol/` nor zod. This file is imported only for its types, and never runs.
const replies = (<Value>(): FromWire<Value> => null!)<{
  BulkPage: Wire.BulkPage;
  Definition: Wire.Definition;
  Delivery: Wire.Delivery;
  DeliveryDetail: Wire.DeliveryDetail;
  Diff: Wire.Diff;
  InboxAsk: Wire.InboxAsk;
  Limit: Wire.Limit;
  Moved: Wire.Moved;
  Receipt: Wire.Receipt;
  Resolved: Wire.Resolved;
  RunDetail: Wire.RunDetail;
  RunEventPage: Wire.RunEventPage;
  Page: Wire.RunPage["page"];
  Schedule: Wire.Schedule;
  Spend: Wire.Spend;
  StepCause: Wire.StepCause;
  Stored: Wire.Stored;
  TraceDetail: Wire.TraceDetail;
  Score: Wire.Score;
  Webhook: Wire.Webhook;
  WorkerList: Wire.WorkerList;
}>();

export type Replies = typeof replies;
