// The fields that requests and replies share.

import * as z from "zod";
import { isJsonObject, type Json, type JsonObject } from "../core/base/json.ts";

export const Time = z.iso.datetime();

export const Text = z.string().optional();

export const Data = z.custom<Json>().optional();

export const PayloadObject = z.custom<JsonObject>(isJsonObject, "must be an object")
  .meta({ type: "object" });

export const Members = z.record(z.string(), Data);

export const Page = z.object({ has_more: z.boolean(), next_cursor: z.string().optional() });
export type Page = z.infer<typeof Page>;

export const Correlation = z.record(z.string(), Text);

export const Status = z.enum(["running", "succeeded", "failed", "timed_out", "cancelled"]);
export type Status = z.infer<typeof Status>;

export const DeliveryStatus = z.enum(["pending", "acted", "ignored", "failed"]);
export type DeliveryStatus = z.infer<typeof DeliveryStatus>;

export const SpanStatus = z.enum(["unset", "ok", "error", "cancelled"]);

export const ScoreSource = z.enum(["live", "offline", "experiment", "manual"]);

export const AuditAction = z.enum([
  "list_runs",
  "get_run",
  "list_run_events",
  "get_step_cause",
  "start_run",
  "signal_run",
  "publish_event",
  "cancel_run",
  "get_trace",
  "erase_subject",
  "answer_ask",
  "tell_agent",
  "retry_run",
  "fork_run",
  "move_run",
  "delete_run",
  "get_delivery",
  "retry_delivery",
]);
export type AuditAction = z.infer<typeof AuditAction>;
