import * as z from "zod";
import { KEY_SCOPES } from "../key_scopes.ts";

export const Health = z.object({
  status: z.literal("ok"),
  version: z.string(),
  spec_version: z.string(),
  uptime_seconds: z.int(),
});
export type Health = z.infer<typeof Health>;

export const Session = z.object({
  version: z.string(),
  /** What the caller's acts are recorded under, and the key's own name if it acts as someone. */
  name: z.string(),
  via: z.string().optional(),
  has_key: z.boolean(),
  scopes: z.array(z.enum(KEY_SCOPES)),
  projects: z.array(z.string()),
  has_limits: z.literal(true).optional(),
  has_webhooks: z.literal(true).optional(),
});
export type Session = z.infer<typeof Session>;

export const SignIn = z.object({ key: z.string() });
export type SignIn = z.infer<typeof SignIn>;
