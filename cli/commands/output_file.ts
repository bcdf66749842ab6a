import * as z from "zod";
import { RaylineError } from "../../core/errors.ts";
import { type Flag, textFlag } from "../flags.ts";
import { stderr } from "../terminal/output.ts";

export function outputFlag(help: string): Flag<string> {
  return textFlag("FILE", help, z.string().min(1, "must name a file"));
}

export function writeOutput(file: string, text: string): void {
  try {
    Deno.writeTextFileSync(file, text);
  } catch (error) {
    if (error instanceof Deno.errors.NotCapable || !(error instanceof Error)) throw error;
    throw new RaylineError({
      code: "bad_request",
      message: `Cannot write ${file}: ${error.message.split(":", 1)[0]}`,
      hint: "Give --output a file in a folder that exists and that you may write to",
    });
  }
  stderr.line(`Wrote ${file}`);
}
