import type { JSX } from "preact";
import type { Summary } from "../../protocol/replies/console.ts";
import { Status } from "../parts/status.tsx";
import { When } from "../parts/time.tsx";
import { withPageAdvice } from "../text/advice.ts";
import { plural } from "../text/format.ts";
import { headline } from "../text/plain.ts";

const UNTIL_WORDS: Record<string, string> = {
  retrying: "next try",
  sleeping: "wakes",
  queued: "returns",
};

/** The daemon's sentence on what a run is doing, shown beside its status. */
export function Activity({ run, brief }: { run: Summary; brief?: boolean }): JSX.Element {
  const { activity, sentence, until, paused } = run.present;
  if (activity === "ended") {
    const isFailure = run.error && run.status !== "cancelled";
    return <>{isFailure ? headline(withPageAdvice(run.error!)) : plural(run.steps_used, "step")}</>;
  }
  const pause = paused && headline(withPageAdvice(paused.sentence));
  return (
    <>
      {/* First, since a list cuts off the end of a long question. */}
      {pause && (
        <span class="also-paused clip" title={pause}>
          <Status of="paused" brief />
          {brief ? "An agent is paused" : pause}
        </span>
      )}
      {headline(
        withPageAdvice(sentence).replace(/, and returns at \S+$/, "").replace(
          /(Waiting for an answer[^:]*: )(#+ )?/,
          brief ? "" : "$1",
        ),
      )}
      {until && (
        <span class="muted">
          {` · ${UNTIL_WORDS[activity] ?? "times out"} `}
          <When at={until} />
        </span>
      )}
    </>
  );
}
