import { KiB } from "../../base/limits.ts";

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
