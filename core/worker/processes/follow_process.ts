import type { Clock } from "../../base/clock.ts";
import { openDebugLog } from "./debug_log.ts";
import type { Gate } from "./gate.ts";
import { readStartFailure } from "./launch_request.ts";
import { discard, drained, type ReadProgress } from "./pipes.ts";
import type { OutputStream, ProcessEnd, ProcessSpec } from "./process.ts";

/** How long to wait for a stopped step's last output. An escaped child may hold its pipes. */
const DRAIN_MS = 250;
/** After a suspension, the time to read what the step printed meanwhile. */
const CATCH_UP_MS = 1000;

export interface Followed {
  end: ProcessEnd;
  /** Set if a background child still holds the output. Resolves when it lets go. */
  outputClosed?: Promise<unknown>;
}

/** Follows the step that a gate has launched, until it ends or has been stopped. */
export async function followProcess(
  gate: Gate,
  spec: ProcessSpec,
  clock: Clock,
  endGroup: (group: number) => Promise<void>,
): Promise<Followed> {
  const interruption = Promise.withResolvers<ProcessEnd>();
  const stop = (): void => interruption.resolve({ kind: "stopped" });
  const timeOut = (): void => interruption.resolve({ kind: "timed_out" });
  const silence = watchSilence(clock, spec.idleTimeoutMs, timeOut);
  spec.onWait?.((wait) => void silence.interrupt(wait));
  const debugLog = spec.debugFile === undefined
    ? undefined
    : openDebugLog(spec.debugFile, spec.retryWrite);
  const progress: Record<OutputStream, ReadProgress> = {
    stdout: { bytes: 0, isBusy: false },
    stderr: { bytes: 0, isBusy: false },
  };
  const answered = Promise.withResolvers<void>();
  let startFailure: string | undefined;
  let listening = true;

  async function relay(stream: OutputStream): Promise<void> {
    const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
    for (let isFirst = true;; isFirst = false) {
      const bytes = await gate[stream].read();
      if (!listening) return bytes && discard(gate[stream]);
      const text = decoder.decode(bytes, { stream: bytes !== undefined });
      if (isFirst && stream === "stderr") startFailure = readStartFailure(text, spec);
      if (stream === "stderr" && startFailure) return;
      progress[stream].isBusy = true;
      const logging = bytes && debugLog?.write(bytes);
      if (logging) await silence.interrupt(logging);
      if (text !== "") await silence.interrupt(spec.onOutput(stream, text));
      progress[stream].isBusy = false;
      if (!bytes) return;
      progress[stream].bytes += bytes.length;
      if (spec.hasAnswered?.()) answered.resolve();
    }
  }

  spec.signal.addEventListener("abort", stop);
  const relays = [relay("stdout"), relay("stderr")];
  let isOutputOpen = true;
  const outputClosed = Promise.all(relays).finally(() => isOutputOpen = false);
  let endedByItself = false;

  async function outputDrained(code: number): Promise<void> {
    if (code === 0) await answered.promise;
    if (!isOutputOpen || !listening) return;
    silence.cancel();
    await drained(Object.values(progress), () => listening);
  }

  async function naturalEnd(): Promise<ProcessEnd> {
    // A failure to handle the output must end the step at once, and not when it exits.
    const { code, signal } = await Promise.race([
      gate.status,
      outputClosed.then(() => gate.status),
    ]);
    // The gate itself was killed, so nobody can learn how the step ends.
    if (signal) return { kind: "exited", code };
    await Promise.race([outputClosed, outputDrained(code)]);
    endedByItself = true;
    return startFailure ? { kind: "not_started", reason: startFailure } : { kind: "exited", code };
  }

  try {
    const end = await Promise.race([interruption.promise, naturalEnd()]);
    return endedByItself && isOutputOpen ? { end, outputClosed } : { end };
  } finally {
    spec.signal.removeEventListener("abort", stop);
    silence.cancel();
    if (!endedByItself) {
      await endGroup(gate.group);
      await settledWithin(DRAIN_MS, relays);
    }
    listening = false;
    await debugLog?.close();
  }
}

async function settledWithin(limitMs: number, work: Promise<void>[]): Promise<void> {
  const expiry = Promise.withResolvers<void>();
  const timer = setTimeout(expiry.resolve, limitMs);
  await Promise.race([Promise.allSettled(work), expiry.promise]);
  clearTimeout(timer);
}

export interface SilenceWatch {
  /** Ends the silence. The next one begins when `handling` settles. */
  interrupt(handling: void | Promise<void>): Promise<void>;
  cancel(): void;
}

/** Calls `onTimeout` after `limitMs` of silence while we were listening; 0 is no limit. */
export function watchSilence(clock: Clock, limitMs: number, onTimeout: () => void): SilenceWatch {
  let deadlineMs = clock.nowMs() + limitMs;
  let beingHandled = 0;
  const restart = (): void => void (deadlineMs = clock.nowMs() + limitMs);

  // Setting the alarm again when it fires is cheaper than resetting it for each chunk of output.
  function check(): void {
    // Reading the clock may report a suspension, which moves the deadline.
    const nowMs = clock.nowMs();
    if (beingHandled > 0) restart();
    if (deadlineMs <= nowMs) onTimeout();
    else cancelAlarm = clock.alarm(deadlineMs, check);
  }
  function extendDeadline(durationMs: number): void {
    deadlineMs = Math.max(deadlineMs + durationMs, clock.nowMs() + Math.min(limitMs, CATCH_UP_MS));
  }
  let cancelAlarm = limitMs > 0 ? clock.alarm(deadlineMs, check) : undefined;
  const stopListening = limitMs > 0 ? clock.onSuspension?.(extendDeadline) : undefined;

  return {
    async interrupt(handling) {
      restart();
      if (!handling) return;
      beingHandled++;
      try {
        await handling;
      } finally {
        beingHandled--;
        restart();
      }
    },
    cancel() {
      cancelAlarm?.();
      stopListening?.();
    },
  };
}
