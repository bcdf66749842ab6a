import * as z from "zod";
import { ACTIVITIES } from "../core/views/present.ts";
import { TALLY_STATUSES } from "../core/views/tally.ts";
import { Ask } from "./raymond.ts";
import { Attempt, Page, Run, Time, Timer, Wait } from "./v1.ts";

const { object, string, number, boolean, array, int } = z;

const present = object({
  activity: z.enum(ACTIVITIES),
  sentence: string(),
  until: Time.optional(),
  step_key: string().optional(),
  command: string().optional(),
  paused: object({ sentence: string(), command: string() }).optional(),
});

const Totals = object({
  status: z.enum(TALLY_STATUSES),
  step_key: string().optional(),
  attempts: int(),
  steps: int(),
  unfinished: int(),
  failed: int(),
  cancelled: int(),
  cost_usd: number(),
});

const Summary = Run.omit({ input: true, output: true, state: true }).extend({ present });
const OpenWait = Wait.extend({ created_at: Time });
const InboxAsk = Ask.extend({ workflow_id: string() });
const ListedAttempt = Attempt.extend({
  id: int(),
  called_workflow: string().optional(),
  opened_at: Time.optional(),
  leased_at: Time.optional(),
  first_seq: int(),
  last_seq: int().optional(),
});

export const CONSOLE_REPLIES = {
  Session: object({
    version: string(),
    has_key: boolean(),
    scopes: array(string()),
    projects: array(string()),
  }),
  SignIn: object({ key: string() }),
  InboxAsk,
  AskPage: object({ asks: array(InboxAsk), total: int(), page: Page }),
  SummaryPage: object({ runs: array(Summary), page: Page, counts: z.record(string(), int()) }),
  Overview: object({
    run: Run.extend({ present }),
    timers: array(Timer),
    waits: array(OpenWait),
    child_waits: array(OpenWait.extend({ workflow_id: string() })),
    agents: array(
      object({
        id: string(),
        status: string(),
        state: string(),
        step_key: string(),
        error: string().optional(),
        session_id: string().optional(),
      }),
    ).optional(),
    children: array(Summary),
    past_sleeps: array(object({ step_key: string(), started_at: Time, ended_at: Time })),
    failed_steps: array(object({
      run_id: string(),
      definition_id: string(),
      form: z.enum(["state", "step"]),
      step_key: string(),
    })),
    last_seq: int(),
  }),
  GroupPage: object({
    groups: array(Totals.extend({ id: string(), started_at: Time, ended_at: Time.optional() })),
    total: int(),
  }),
  AttemptPage: object({ attempts: array(ListedAttempt), has_more: boolean(), total: int() }),
  AttemptDetail: ListedAttempt.extend({
    live_output: string().optional(),
    live_output_end: int().optional(),
    last_output: string().optional(),
    has_output_file: boolean(),
  }),
  Drawing: object({
    entry: string().optional(),
    nodes: array(
      Totals.partial().extend({
        id: string(),
        name: string(),
        kind: string(),
        members: array(string()).optional(),
      }),
    ),
    edges: array(
      object({
        from: string(),
        to: string(),
        label: string(),
        dashed: boolean(),
        taken: int().optional(),
      }),
    ),
  }),
};
