import * as z from "zod";
import { Time } from "../fields.ts";

/** A `ray worker`, which has `queues`, or a worker of step and code workflows. */
export const WorkerSummary = z.object({
  worker_id: z.string(),
  status: z.enum(["serving", "draining", "silent"]),
  queues: z.array(z.string()).optional(),
  /** Unset for one that takes any workflow's steps, or has yet to say. */
  workflows: z.array(z.string()).optional(),
  /** The leases that it holds. */
  running: z.int(),
  /** Only a `ray worker` tells this. */
  concurrency: z.int().optional(),
  /** Unset if it has not been heard from since the daemon started. */
  last_seen_at: Time.optional(),
});
export type WorkerSummary = z.infer<typeof WorkerSummary>;

export const WorkerList = z.object({
  workers: z.array(WorkerSummary),
  /** Each queue or version whose steps wait with no worker, and one of its runs. */
  unserved: z.array(z.object({ run_id: z.string(), message: z.string() })),
});
export type WorkerList = z.infer<typeof WorkerList>;
