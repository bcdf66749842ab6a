import * as z from "zod";
import type { Json } from "../../core/base/json.ts";
import { KiB } from "../../core/base/limits.ts";
import { Label, Name, optional, OptionalName } from "../../core/base/validation.ts";
import { InProject, pageLimit, Payload, WaitMs, WholeNumber } from "./fields.ts";

const EventFields = { event: Name, payload: Payload, event_id: OptionalName };

export const EventBody = z.object({ ...InProject, ...EventFields, key: Label });

export const SignalBody = z.object({
  ...EventFields,
  key: optional(z.string()),
  step_key: optional(z.string()),
  choice: optional(z.string()),
});

export const TellBody = z.object({
  text: z.string().max(64 * KiB).regex(/\S/, "must not be empty"),
  agent: Name.default("main"),
});

export const AskQuery = z.object({
  ...InProject,
  /** Leaves out the asks whose `who` names only others. */
  for_me: z.stringbool().optional(),
  limit: pageLimit(50, 200),
  cursor: z.string().regex(/^\d{1,16}\.\d{1,15}$/, "is not one that a page gave").default(
    "0.0",
  ),
});

export const RunAsksQuery = z.object({
  /** That of an earlier reply. While it still holds, the call waits up to `wait_ms`. */
  version: z.string().optional(),
  wait_ms: WholeNumber.pipe(WaitMs).default(0),
});

export const AnswerBody = z.object({
  choice: optional(z.string()),
  response: optional(z.string()),
  value: z.custom<Json>().optional(),
});

export const FileQuery = z.object({ disposition: z.string().optional() });
