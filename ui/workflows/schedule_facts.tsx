import type { JSX } from "preact";
import type { Schedule } from "../../protocol/replies/definitions.ts";
import { Icon } from "../parts/icon.tsx";
import { When } from "../parts/time.tsx";
import { href } from "../shell/router.ts";
import { count } from "../text/format.ts";
import { plain } from "../text/plain.ts";

/** When it is due next, when it last ran, and why its last due time started nothing. */
export function ScheduleFacts({ schedule }: { schedule: Schedule }): JSX.Element {
  const { cron, timezone, next_at: nextAt, last_at: lastAt, last_run_id: lastRunId } = schedule;
  return (
    <div class="stack tight schedule">
      <p class="row wrap muted">
        <Icon name="clock" />
        <code>{cron}</code>
        <span>
          {nextAt
            ? (
              <>
                next on <ZonedTime at={nextAt} zone={timezone} />
              </>
            )
            : "never due again"}
          {` (${timezone})`}
        </span>
        {lastAt && lastRunId && (
          <a href={href(["runs", lastRunId])}>
            last ran <When at={lastAt} />
          </a>
        )}
      </p>
      <LastTick schedule={schedule} />
    </div>
  );
}

function LastTick({ schedule }: { schedule: Schedule }): JSX.Element | null {
  const { last_tick: tick, last_run_id: lastRunId = "", timezone } = schedule;
  if (!tick || tick.outcome === "started") return null;
  const what = {
    failed: `could not start: ${plain(tick.error ?? "")}`,
    missed: "was missed: the daemon was stopped or asleep.",
    skipped: (
      <>
        was skipped: <a href={href(["runs", lastRunId])}>the last run</a> had not ended.
      </>
    ),
  }[tick.outcome];
  return (
    <div class={tick.outcome === "failed" ? "notice red" : "notice amber"}>
      <Icon name="warning" />
      <p class="verbatim">
        {tick.count > 1 && <b>{`${count(tick.count)} times in a row. `}</b>}
        The run due on <ZonedTime at={tick.due_at} zone={timezone} /> {what}
      </p>
    </div>
  );
}

function ZonedTime({ at, zone }: { at: string; zone: string }): JSX.Element {
  const date = new Date(at);
  const timeStyle = date.getSeconds() === 0 ? "short" : "medium";
  const text = date.toLocaleString(undefined, { dateStyle: "medium", timeStyle, timeZone: zone });
  return <time dateTime={at}>{text}</time>;
}
