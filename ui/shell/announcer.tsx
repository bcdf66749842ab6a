import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { useRef } from "preact/hooks";
import { useLive } from "../api/live.ts";
import { labelFor, statusOfRun } from "../parts/status.tsx";
import { plural } from "../text/format.ts";

/** Tells a screen reader of new asks and of endings, and of nothing smaller. */
export function Announcer(): JSX.Element {
  const news = useSignal("");
  const asksKnown = useRef(Infinity);
  useLive("runs", ({ runs, open_asks: asks }) => {
    const ended = runs.filter((run) => run.status !== "running");
    const [first] = ended;
    if (asks > asksKnown.current) news.value = `A new ask. ${plural(asks, "ask")} open.`;
    else if (ended.length > 1) news.value = `${ended.length} runs ended.`;
    else if (first) news.value = `${first.definition_id}: ${labelFor(statusOfRun(first))}.`;
    asksKnown.current = asks;
  });
  return <div class="unseen" aria-live="polite">{news}</div>;
}
