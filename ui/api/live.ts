// The tab's one stream. The page refreshes on its events, and only Workers polls.

import { batch, effect, signal } from "@preact/signals";
import { useEffect, useRef } from "preact/hooks";
import type { Changes, Counts, LiveOutput } from "../../protocol/replies/console.ts";
import type { Session } from "../../protocol/replies/daemon.ts";
import { Backoff } from "../../sdk/http/retry.ts";
import {
  apiKey,
  chosenProject,
  client,
  get,
  isRefusal,
  linkToken,
  project,
  session,
} from "./client.ts";

type StreamState =
  | { state: "connecting" | "live" | "signed_out" }
  | { state: "lost"; sinceMs: number; error: unknown };

interface Events {
  runs: Changes;
  output: LiveOutput;
  /** A definition was stored, or the roots were scanned again. */
  workflows: unknown;
  /** A schedule fell due. */
  schedules: unknown;
  /** A delivery came to a webhook, or has acted. */
  deliveries: unknown;
  /** Spans or scores were sent in. Those that runs make come with `runs`. */
  traces: unknown;
  /** Some runs were deleted. */
  deleted: unknown;
  /** The stream has reconnected, so any change may have been missed. */
  resumed: undefined;
}

export const streamState = signal<StreamState>({ state: "connecting" });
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
    const onEvent = (event: Event) => latest.current((event as CustomEvent<Events[Name]>).detail);
    bus.addEventListener(name, onEvent);
    return () => bus.removeEventListener(name, onEvent);
  }, [name]);
}

export function useRunChange(runId: string, listener: () => void): void {
  useLive("runs", ({ runs, overflow }) => {
    if (overflow || runs.some((run) => run.run_id === runId)) listener();
  });
}

/** Clears the session and the counts that came from the daemon. */
export function endSession(state: "signed_out" | "connecting"): void {
  batch(() => {
    streamState.value = { state };
    session.value = undefined;
    counts.value = undefined;
    openAsks.value = 0;
  });
}

export function followDaemon(): void {
  // A browser allows six connections to a host, so a hidden tab closes its stream.
  const isVisible = signal(!document.hidden);
  document.addEventListener("visibilitychange", () => isVisible.value = !document.hidden);
  effect(() => {
    const query = { project: project.value, run: watchedRun.value };
    // Read so that a change to either reconnects: the session may then list other projects.
    apiKey.value, chosenProject.value;
    if (!isVisible.value || linkToken.value !== undefined) return;
    const stop = new AbortController();
    keepConnected(stop.signal, async () => {
      await readSession(stop.signal);
      await dispatchEvents(query, stop.signal);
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
    const before = streamState.peek();
    if (before.state === "live") backoff.reset();
    const sinceMs = "sinceMs" in before ? before.sinceMs : Date.now();
    if (before.state !== "signed_out") streamState.value = { state: "lost", error, sinceMs };
    await backoff.pause(stop).catch(() => {});
  }
}

async function dispatchEvents(query: Record<string, unknown>, stop: AbortSignal): Promise<void> {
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
        streamState.value = { state: "live" };
        bus.dispatchEvent(new CustomEvent("resumed"));
      }
      bus.dispatchEvent(new CustomEvent(event, { detail: data }));
    });
    isFirst = false;
    // Storing a definition may have created a project, and the session lists the projects.
    if (event === "workflows") await readSession(stop);
  }
}

async function readSession(stop: AbortSignal): Promise<void> {
  const current = await get<Session>("/v1/api/session");
  stop.throwIfAborted();
  session.value = current;
}
