import type { RetryWrite } from "../../base/files.ts";

/** How every child of `ray` is started and stopped. */
export interface Supervisor {
  /** A process group in which nothing runs yet, so that it can be stored before anything does. */
  reserve(): Promise<Slot>;
  /** Resolves once a group that an earlier `ray` reserved by `reservedAtMs` is gone. */
  endLeftover(group: number, reservedAtMs: number): Promise<void>;
  /** Has another process end all steps at that time, unless this is called again before. */
  endAllAt(atMs: number): void;
  /** Call once every step has ended. */
  close(): Promise<void>;
}

/** A reserved process group. Call either `run` or `release`, once. */
export interface Slot {
  readonly group: number;
  /** Resolves when the process has exited and its output is read, or its stopped group is gone. */
  run(spec: ProcessSpec): Promise<ProcessEnd>;
  release(): void;
}

/** What every step is started with. */
export interface StepContext {
  cwd: string;
  /** Changes to the environment that the supervisor was given; `undefined` removes a name. */
  env: Record<string, string | undefined>;
  /** The longest silence on both streams; 0 is no limit. */
  idleTimeoutMs: number;
  /** Tells of each wait for a person, during which silence is no sign of a hang. */
  onWait?(listener: (wait: Promise<void>) => void): void;
  /** Aborting it stops the step. */
  signal: AbortSignal;
  /** The file that takes the raw output. Its folder is made when there is some. */
  debugFile?: string;
  /** Every file that we write for the step goes through this, so that a full disk only delays. */
  retryWrite?: RetryWrite;
}

export interface ProcessSpec extends StepContext {
  argv: string[];
  /**
   * A string is the whole input. With a stream, stdin stays open until the stream closes, so its
   * writer can talk to the running process. Its writes reject once the process has ended.
   */
  stdin?: string | ReadableStream<Uint8Array>;
  /** To stop it, send SIGINT and wait one second before SIGTERM. */
  isInterruptedFirst?: boolean;
  /**
   * Whether the output so far is all that is needed. Until it is, a process that exited 0 is
   * followed for as long as a child of it holds that output open.
   */
  hasAnswered?(): boolean;
  /** Reading waits for the promise, so a slow reader slows the process and fills no memory. */
  onOutput(stream: OutputStream, text: string): void | Promise<void>;
}

export type OutputStream = "stdout" | "stderr";

export type ProcessEnd =
  | { kind: "exited"; code: number }
  | { kind: "timed_out" }
  | { kind: "stopped" }
  /** `reason` names the cause and the fix: no such folder, no such program. */
  | { kind: "not_started"; reason: string };
