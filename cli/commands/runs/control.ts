// The commands of `ray runs` that stop or change one: `cancel`, `retry`, `delete` and `move`.

import type { Moved } from "../../../protocol/replies/mod.ts";
import type { Run } from "../../../protocol/replies/runs.ts";
import { numberFlag, switchFlag, textFlag } from "../../flags.ts";
import { warn } from "../../terminal/output.ts";
import { report } from "../../terminal/report.ts";
import { Positive, Text } from "../../values.ts";
import { BYPASS_FLAGS, bypassFields } from "../run_flags.ts";
import { actOnMany, BULK_FLAGS, onlyRun } from "./bulk.ts";
import { pathOf, remoteCommand } from "./connect.ts";
import { LIMIT_FLAGS, limitFields } from "./start.ts";

const CANCEL_FLAGS = { force: switchFlag("also stop its clean-up, or skip it") };

export const cancelCommand = remoteCommand({
  usage: "cancel [run]",
  summary: "cancel a run and its children, or many runs",
  flags: { ...CANCEL_FLAGS, ...BULK_FLAGS },
  async run(remote, [given], flags) {
    if (given === undefined) return await actOnMany(remote, "cancel", flags, CANCEL_FLAGS);
    const [runId, { force }] = [onlyRun(given, flags), flags];
    const run = await remote.call<Run>("POST", `${pathOf(runId)}/cancel`, { body: { force } });
    report(run, () => {
      const { ending, status } = run.cleanup ?? {};
      if (ending) return `It is cleaning up, and will end as ${ending}. To stop that, add --force`;
      const note = status === "stopped" || status === "skipped"
        ? `. Its clean-up was ${status}`
        : "";
      return (run.status === "cancelled" ? "Cancelled" : `It had already ended: ${run.status}`) +
        note;
    });
  },
});

const RETRY_FLAGS = {
  ...BYPASS_FLAGS,
  "input": textFlag("TEXT", "with --goto, that state's input", Text),
  "force": switchFlag(
    "also repeat an at_most_once step of unknown outcome, or go on after a clean-up",
  ),
  "fresh": switchFlag("let its stopped agents go on in new conversations"),
  ...LIMIT_FLAGS,
};

export const retryCommand = remoteCommand({
  usage: "retry [run]",
  summary: "go on with a run that failed or was cancelled, or with its paused agents; or with many",
  flags: { ...RETRY_FLAGS, ...BULK_FLAGS },
  async run(remote, [given], flags) {
    if (given === undefined) return await actOnMany(remote, "retry", flags, RETRY_FLAGS);
    const runId = onlyRun(given, flags);
    const { force, fresh } = flags;
    const body = { force, fresh, ...bypassFields(flags, flags.input), ...limitFields(flags) };
    const path = `${pathOf(runId)}/retry`;
    const run = await remote.call<{ changed_states: string[] }>("POST", path, { body });
    const changed = run.changed_states.join(", ");
    report(run, () => changed ? `Retrying, with changes to ${changed}` : "Retrying");
  },
});

export const deleteCommand = remoteCommand({
  usage: "delete [run]",
  summary: "delete an ended run with its children, files and trace, or many runs",
  flags: BULK_FLAGS,
  async run(remote, [given], flags) {
    if (given === undefined) return await actOnMany(remote, "delete", flags);
    await remote.call("DELETE", pathOf(onlyRun(given, flags)));
    report({ run_id: given }, () => "Deleted");
  },
});

export const moveCommand = remoteCommand({
  usage: "move <run>",
  summary: "put a live run on its workflow as it is now",
  flags: {
    "version": numberFlag("N", "a step workflow's version (default: the highest)", Positive),
    "dry-run": switchFlag("only say what would change, or why it is refused"),
  },
  async run(remote, [runId = ""], flags) {
    const body = { version: flags.version, dry_run: flags["dry-run"] };
    const moved = await remote.call<Moved>("POST", `${pathOf(runId)}/move`, { body });
    const { from_version: from, to_version: to, changed, warnings } = moved;
    warnings.forEach(warn);
    const what = (moved.dry_run ? "It can be moved" : "Moved") +
      (from === to ? "" : ` from version ${from} to ${to}`);
    report(
      moved,
      () =>
        changed.length > 0
          ? `${what}, with changes to ${changed.join(", ")}`
          : `${what}. No step has changed`,
    );
  },
});
