import * as z from "zod";
import { Switch, Text } from "../values.ts";

const SHARE = { error: "must be a number from 0 to 1" };

export const Sample = z.number(SHARE).min(0, SHARE).max(1, SHARE);

// An empty one is part of every name, and would mask all.
export const MaskedName = Text.trim().min(1, "must not be empty");

export const ForwardEndpoint = Text.refine(
  (text) => /^https?:$/.test(URL.parse(text)?.protocol ?? ""),
  "must be a URL that starts with http:// or https://",
);

/** More keys of `[raymond.serve]`. */
export const TRACE_CONFIG = {
  sample: Sample,
  no_redact: Switch,
  redact_key_contains: z.array(MaskedName, 'must be a list of texts, such as ["pin"]'),
  forward_endpoint: ForwardEndpoint,
};
