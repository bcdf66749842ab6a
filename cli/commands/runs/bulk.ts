// `ray runs cancel`, `retry` and `delete` for all the runs of a workflow or a status.

import { Status } from "../../../protocol/fields.ts";
import type { BulkPage } from "../../../protocol/replies/bulk.ts";
import type { BulkAction } from "../../../protocol/requests/bulk.ts";
import { type FlagValues, switchFlag, textFlag, usageError } from "../../flags.ts";
import { stderr, stdout, table, warn } from "../../terminal/output.ts";
import { printsJson, report } from "../../terminal/report.ts";
import { oneOf } from "../../values.ts";
import type { Remote } from "./connect.ts";

export const BULK_FLAGS = {
  "workflow": textFlag("ID", "in place of one run, this workflow's"),
  "status": textFlag(
    "STATUS",
    "in place of one run, those with this status",
    oneOf(Status.options),
  ),
  "before": textFlag("WHEN", "of those, only the ones older than this, such as 30d"),
  "dry-run": switchFlag("only list those runs, and say which would be refused"),
  "yes": switchFlag("act on those runs"),
};

type BulkFlags = FlagValues<typeof BULK_FLAGS>;

const PAST_TENSES = { cancel: "cancelled", retry: "retried", delete: "deleted" };

/** Gives the run's id. A flag that was meant to narrow or to rehearse must not go unheeded. */
export function onlyRun(runId: string, flags: BulkFlags): string {
  const stray = (["workflow", "status", "before", "dry-run"] as const).find((name) => flags[name]);
  if (!stray) return runId;
  throw usageError(
    `--${stray} is for several runs, and one is named`,
    "Leave out one or the other",
  );
}

/** `ownFlags` are those that the command takes for one run. Gives the exit status. */
export async function actOnMany(
  remote: Remote,
  action: BulkAction,
  flags: BulkFlags,
  ownFlags: object = {},
): Promise<number> {
  const { workflow, status, yes, "dry-run": isRehearsal } = flags;
  if (!workflow && !status) {
    throw usageError(`ray runs ${action} needs a run, --workflow or --status`);
  }
  const stray = Object.keys(ownFlags).find((name) => Reflect.get(flags, name) !== undefined);
  if (stray) {
    throw usageError(`--${stray} is for one run at a time`, "Name the run, or leave it out");
  }

  const isDryRun = isRehearsal || !yes;
  const filter = { project: remote.project, definition_id: workflow, status, dry_run: isDryRun };
  const pages: BulkPage[] = [];
  let [before, cursor]: (string | undefined)[] = [flags.before];
  let [done, refused] = [0, 0];
  do {
    const body = { ...filter, before, cursor };
    const reply: BulkPage = await remote.call("POST", `/bulk/${action}`, { body });
    [before, cursor] = [reply.before, reply.page.next_cursor];
    [done, refused] = [done + reply.done.length, refused + reply.refused.length];
    if (reply.note) warn(reply.note);
    if (printsJson()) pages.push(reply);
    else printPage(reply, isDryRun ? `would ${action}` : PAST_TENSES[action]);
  } while (cursor);

  const [wouldBe, verb] = [isDryRun ? "would be " : "", PAST_TENSES[action]];
  report(
    {
      dry_run: isDryRun,
      before,
      done: pages.flatMap((page) => page.done),
      refused: pages.flatMap((page) => page.refused),
    },
    () =>
      done + refused === 0 ? "No runs match." : `${done} ${wouldBe}${verb}, ${refused} refused.`,
  );
  if (isRehearsal || done + refused === 0) return 0;
  if (yes) return refused > 0 ? 1 : 0;
  const goAhead = done > 0 ? ` To ${action} just these, add: --before ${before} --yes` : "";
  stderr.line(`Nothing was changed.${goAhead}`);
  return 1;
}

/** As each page comes, so that an interruption leaves an account of what was done. */
function printPage({ done, refused }: BulkPage, outcome: string): void {
  const rows = [
    ...done.map((run) => [outcome, run.run_id, run.definition_id, run.title ?? ""]),
    ...refused.map((
      { run_id, definition_id, message, hint },
    ) => ["refused", run_id, definition_id, hint ? `${message}. ${hint}` : message]),
  ];
  if (rows.length > 0) stdout.line(table(rows));
}
