import { fstatSync } from "node:fs";
import type { Socket } from "node:net";
import process from "node:process";
import { stripVTControlCharacters } from "node:util";
import { explain } from "../../core/base/errors.ts";

/** Removes escape sequences and control characters, which a terminal would act on. */
export function sanitize(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]/gu, "");
}

type Stream = typeof Deno.stdout;

class Output {
  readonly #stream: Stream;
  #pipe: Socket | false | undefined;
  readonly isTerminal: boolean;
  /** If set, it gets all that is written, other than JSON. */
  divert?: (text: string | Uint8Array) => void;

  constructor(stream: Stream) {
    this.#stream = stream;
    this.isTerminal = stream.isTerminal();
  }

  /** Writes untrusted text and a newline. It is sanitized for a terminal, and verbatim for a pipe. */
  line(text: string): void {
    const shown = this.isTerminal ? sanitize(text) : text;
    this.raw(shown.endsWith("\n") ? shown : `${shown}\n`);
  }

  /** For our own escapes, around text that has been through `sanitize`, and for a pipe's bytes. */
  raw(text: string | Uint8Array): void {
    if (this.divert) this.divert(text);
    else this.#write(text);
  }

  /** On one line. JSON leaves some control characters as they are, which a terminal would act on. */
  json(value: unknown): void {
    const escaped = (char: string) => `\\u00${char.charCodeAt(0).toString(16)}`;
    this.#write(`${JSON.stringify(value).replace(/\p{Cc}/gu, escaped)}\n`);
  }

  #write(text: string | Uint8Array): void {
    if (this === stdout) this.#pipe ??= makeBlocking(1);
    try {
      let bytes = typeof text === "string" ? new TextEncoder().encode(text) : text;
      while (bytes.length > 0) {
        bytes = bytes.subarray(this.#stream.writeSync(bytes));
      }
    } catch (error) {
      // Neither a closed pipe, as after `| head`, nor a failure to write to stderr stops a run.
      if (error instanceof Deno.errors.BrokenPipe || this !== stdout) return;
      throw new Error(
        `Cannot write to stdout: ${explain(error)}. ray --status ID shows a run's result`,
      );
    }
  }
}

/**
 * A parent such as Node may have made the pipe non-blocking, and when such a pipe fills, Deno does
 * not say how much it wrote.
 */
function makeBlocking(fd: number): Socket | false {
  const stats = fstatSync(fd);
  if (!stats.isFIFO() && !stats.isSocket()) return false;
  const pipe = new (process.getBuiltinModule("node:net").Socket)({ fd, readable: false });
  (pipe as Socket & { _handle: { setBlocking(on: boolean): void } })._handle.setBlocking(true);
  return pipe.unref();
}

export const stdout: Output = new Output(Deno.stdout);
export const stderr = new Output(Deno.stderr);

const COLOURS = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 };

export type Colour = keyof typeof COLOURS;

/** For stderr: plain text, in colour where that is wanted. */
export function paint(colour: Colour, text: string): string {
  const safe = sanitize(text);
  return stderr.isTerminal && !Deno.noColor ? `\x1b[${COLOURS[colour]}m${safe}\x1b[0m` : safe;
}

export function warn(message: string): void {
  stderr.raw(`${paint("yellow", `Warning: ${message}`)}\n`);
}

export function dollars(usd: number): string {
  return `$${usd.toFixed(4)}`;
}

export function elapsed(durationMs: number): string {
  const seconds = Math.floor(durationMs / 1000);
  if (seconds < 60) return `${(durationMs / 1000).toFixed(1)}s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60
    ? `${minutes}m${seconds % 60}s`
    : `${Math.floor(minutes / 60)}h${minutes % 60}m`;
}

/** Rows with their columns lined up. */
export function table(rows: string[][]): string {
  const widthOf = (column: number) => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  const widths = rows[0]?.map((_, column) => widthOf(column)) ?? [];
  return rows.map((row) =>
    row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("  ").trimEnd()
  ).join("\n");
}
