// What a command prints for its caller: text for a person, or under `--json` a line of JSON.

import { explain, RaylineError } from "../../core/base/errors.ts";
import { ApiError, ConnectionError } from "../../sdk/errors.ts";
import { stdout } from "./output.ts";

/** Set under `--json`. `text` is what was written to stdout and held back. */
let json: { text: string; hasReported: boolean } | undefined;

export function printsJson(): boolean {
  return json !== undefined;
}

/** Prints the value under `--json`, and else the text, if there is any. */
export function report(value: unknown, text: () => string | undefined): void {
  if (json) {
    json.hasReported = true;
    return stdout.json(value);
  }
  const shown = text();
  if (shown !== undefined) stdout.line(shown);
}

/**
 * Runs a command under `--json`, so that stdout gets nothing but JSON. If the command only printed
 * text, that comes as `{"text": …}`.
 */
export async function withJson(run: () => number | Promise<number>): Promise<number> {
  const held = json = { text: "", hasReported: false as boolean };
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  stdout.divert = (text) =>
    held.text += typeof text === "string" ? text : decoder.decode(text, { stream: true });
  try {
    const status = await run();
    if (!held.hasReported && held.text) stdout.json({ text: held.text });
    return status;
  } finally {
    json = stdout.divert = undefined;
  }
}

/** In the shape of the API's errors. One that came from the daemon keeps its code and fields. */
export function errorAsJson(error: unknown): object {
  const message = explain(error);
  if (error instanceof RaylineError) return { error: error.code, message, ...error.details };
  if (error instanceof ConnectionError) return { error: "unavailable", message };
  if (error instanceof Deno.errors.NotCapable) return { error: "not_granted", message };
  const { body } = error instanceof Error && error.cause instanceof ApiError ? error.cause : {};
  const fields = typeof body === "object" ? body : undefined;
  // Raymond's routes have no code, and put the message in its place.
  return fields && "message" in fields ? { ...fields, message } : { error: "failed", message };
}
