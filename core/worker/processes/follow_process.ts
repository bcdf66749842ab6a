import type { Clock } from "../../base/clock.ts";
import type { OutputStream, ProcessEnd, ProcessSpec } from "./process.ts";
import { openDebugLog } from "./debug_log.ts";
import { discard, drained, type ReadProgress } from "./pipes.ts";
import type { Gate } from "./gate.ts";
import { readStartFailure } from "./launch_request.ts";
import { watchSilence } from "./silence.ts";

/** How long to wait for a stopped step's last output. An escaped child may hold its pipes. */
const DRAIN_MS = 250;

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
