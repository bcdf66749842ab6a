import { RaylineError } from "../../../base/errors.ts";

const MAX_QUOTED_CHARS = 200;

export interface Position {
  file: string;
  line?: number;
}

export function badWorkflow(message: string, hint: string): RaylineError {
  return new RaylineError({ code: "bad_workflow", message, hint });
}

export function problemAt(position: Position, cause: string, hint: string): RaylineError {
  return badWorkflow(noteAt(position, cause), hint);
}

export function noteAt({ file, line }: Position, text: string): string {
  return `${file}${line === undefined ? "" : `:${line}`}: ${text}`;
}

/** Takes apart what `noteAt` wrote about `file`. */
export function readNote(note: string, file: string): { line?: number; text: string } {
  const parts = note.startsWith(file) && /^(?::(\d+))?: (.*)$/s.exec(note.slice(file.length));
  if (!parts) return { text: note };
  return { line: parts[1] === undefined ? undefined : Number(parts[1]), text: parts[2]! };
}

/** The error for a file that cannot be read. A denied permission keeps its own message. */
export function unreadable(file: string, error: unknown): Error {
  if (error instanceof Deno.errors.NotCapable || error instanceof RaylineError) return error;
  const reason = error instanceof Error ? error.message.split(":", 1)[0] : error;
  return problemAt({ file }, `cannot be read: ${reason}`, "Check the path and its permissions");
}

/** Text of any length and origin, made safe to show in a message. */
export function quote(text: string): string {
  const shown = text.length > MAX_QUOTED_CHARS ? `${text.slice(0, MAX_QUOTED_CHARS)}…` : text;
  const escape = (control: string): string =>
    control === "\n" ? "\\n" : `\\x${control.charCodeAt(0).toString(16).padStart(2, "0")}`;
  return `"${shown.toWellFormed().replace(/\p{Cc}/gu, escape)}"`;
}
