// The tab's one stream. All that is on the page refreshes when this says so, and never by a timer.

import { batch, effect, signal } from "@preact/signals";
import { useEffect, useRef } from "preact/hooks";
import type { Changes, Counts, LiveOutput } from "../../protocol/replies/console.ts";
import type { Session } from "../../protocol/replies/daemon.ts";
import { Backoff } from "../../sdk/http/retry.ts";
import { apiKey, chosenProject, client, get, isRefusal, project, session } from "./client.ts";

type Link =
  | { state: "connecting" | "live" | "signed_out" }
  | { state: "lost"; sinceMs: number; error: unknown };

interface Events {
  runs: Changes;
  output: LiveOutput;
  /** A definition was stored, or the roots were scanned again. */
  workflows: unknown;
  /** A schedule fell due. */
  schedules: unknown;
  /** Spans or scores were sent in. Those that runs make come with `runs`. */
  traces: unknown;
  /** Some runs were deleted. */
  deleted: unknown;
  /** The stream has begun anew, so anything may have changed unheard. */
  resumed: undefined;
}

export const link = signal<Link>({ state: "connecting" });
export const openAsks = signal(0);
export const counts = signal<Counts | undefined>(undefined);
/** The run whose raw output the stream carries. */
export const watchedRun = signal<string | undefined>(undefined);

const bus = new EventTarget();

export function useLive<Name extends keyof Events>(
  name: Name,
  listener: (data: Events[Name]) => void,
): void {
  const latest = useRef(listener);
  latest.current = listener;
  useEffect(() => {
    const hear = (event: Event) => latest.current((event as CustomEvent<Events[Name]>).detail);
    bus.addEventListener(name, hear);
    return () => bus.removeEventListener(name, hear);
  }, [name]);
}

export function useRunChange(runId: string, listener: () => void): void {
  useLive("runs", ({ runs, overflow }) => {
    if (overflow || runs.some((run) => run.run_id === runId)) listener();
  });
}

/** Drops all that the daemon has told this tab. */
export function endSession(state: "signed_out" | "connecting"): void {
  batch(() => {
    link.value = { state };
    session.value = undefined;
    counts.value = undefined;
    openAsks.value = 0;
  });
}

export function followDaemon(): void {
  // A browser allows six connections to a host, so a hidden tab gives its own up.
  const isVisible = signal(!document.hidden);
  document.addEventListener("visibilitychange", () => isVisible.value = !document.hidden);
  effect(() => {
    const query = { project: project.value, run: watchedRun.value };
    // Each of these starts over, since the session may then list other projects.
    apiKey.value, chosenProject.value;
    if (!isVisible.value) return;
    const stop = new AbortController();
    keepConnected(stop.signal, async () => {
      await readSession(stop.signal);
      await relay(query, stop.signal);
    });
    return () => stop.abort();
  });
}

async function keepConnected(stop: AbortSignal, connect: () => Promise<void>) {
  const backoff = new Backoff();
  while (!stop.aborted) {
    const error = await connect().catch((error: unknown) => error);
    if (stop.aborted) return;
    if (isRefusal(error, 401)) return endSession("signed_out");
    const before = link.peek();
    if (before.state === "live") backoff.reset();
    const sinceMs = "sinceMs" in before ? before.sinceMs : Date.now();
    if (before.state !== "signed_out") link.value = { state: "lost", error, sinceMs };
    await backoff.pause(stop).catch(() => {});
  }
}

async function relay(query: Record<string, unknown>, stop: AbortSignal): Promise<void> {
  let isFirst = true;
  const frames = client.peek().stream("/v1/api/changes", { query, signal: stop });
  for await (const { event = "", data } of frames) {
    stop.throwIfAborted();
    batch(() => {
      if (event === "runs") {
        counts.value = (data as Changes).counts;
        openAsks.value = (data as Changes).open_asks;
      }
      if (isFirst) {
        link.value = { state: "live" };
        bus.dispatchEvent(new CustomEvent("resumed"));
      }
      bus.dispatchEvent(new CustomEvent(event, { detail: data }));
    });
    isFirst = false;
    // A project begins with its first definition.
    if (event === "workflows") await readSession(stop);
  }
}

async function readSession(stop: AbortSignal): Promise<void> {
  const current = await get<Session>("/v1/api/session");
  stop.throwIfAborted();
  session.value = current;
}
