// The request fields that several routes share.

import * as z from "zod";
import { optional, OptionalName } from "../../core/base/validation.ts";
import { isJsonObject, type Json, type JsonObject } from "../../core/base/json.ts";
import { SentCorrelation } from "../../core/traces/items.ts";

/** Users' own data, which passes through untouched. */
export const Payload = optional(z.custom<Json>());
export const PayloadObject = z.custom<JsonObject>(isJsonObject, "must be an object").meta({
  type: "object",
});

export const InProject = { project: OptionalName };

export const Correlation = SentCorrelation.omit({ project: true, run_id: true })
  .meta({ id: "Correlation" });

export const WaitMs = z.int().min(0).max(60_000);
