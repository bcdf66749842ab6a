// Reading a process's output.

import { setTimeout as delay } from "node:timers/promises";
import { KiB, MiB } from "../../base/limits.ts";

const FIRST_BUFFER_BYTES = 2 * KiB;
const PIPE_BYTES = 64 * KiB;

export interface PipeReader {
  /** Resolves with `undefined` at the end. The bytes are valid until the next `read`. */
  read(): Promise<Uint8Array | undefined>;
  cancel(): Promise<void>;
}

/** Reuses one buffer: a default reader allocates 64 KiB for each read, even of an empty pipe. */
export function readPipe(pipe: ReadableStream<Uint8Array>): PipeReader {
  const reader = pipe.getReader({ mode: "byob" });
  let buffer = new ArrayBuffer(FIRST_BUFFER_BYTES);
  return {
    async read() {
      const { done, value } = await reader.read(new Uint8Array(buffer));
      if (done) return undefined;
      buffer = value.length === FIRST_BUFFER_BYTES ? new ArrayBuffer(PIPE_BYTES) : value.buffer;
      return value;
    },
    cancel: () => reader.cancel(),
  };
}

// A child that was started with `&` inherits a step's pipes, and may hold them open for ever. So the
// end of a step's output cannot always be told by the pipes closing.

/** Together, the time that a filter such as `exec > >(tee log)` has to pass on the last lines. */
const CHECKS = 5;
const CHECK_EVERY_MS = 100;
/** The most that a pipe can be made to hold. */
const MAX_PIPE_BYTES = MiB;
/** Keeps a child that prints without end from using a whole core of ours. */
const DISCARD_EVERY_MS = 10;

/** How far the reading of one stream has come. */
export interface ReadProgress {
  bytes: number;
  /** Whether its last piece is still being handled, so that the pipe is not being read. */
  isBusy: boolean;
}

/**
 * Call once a process has exited. Resolves when all that it wrote must have been read: each pipe was
 * waited on for a while, or has given more than it could have held. It counts checks and not time,
 * so that a suspension cannot cut it short.
 */
export async function drained(streams: ReadProgress[], isWanted: () => boolean): Promise<void> {
  await Promise.all(streams.map(async (stream) => {
    const enoughBytes = stream.bytes + 2 * MAX_PIPE_BYTES;
    for (let checks = 0; checks < CHECKS && stream.bytes < enoughBytes && isWanted();) {
      await delay(CHECK_EVERY_MS, undefined, { ref: false });
      if (!stream.isBusy) checks++;
    }
  }));
}

/** Reads to the end and keeps nothing. Closing the pipe would kill its writer with SIGPIPE. */
export async function discard(pipe: PipeReader): Promise<void> {
  while (await pipe.read()) await delay(DISCARD_EVERY_MS, undefined, { ref: false });
}
