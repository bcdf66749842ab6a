import { usageError } from "../flags.ts";
import { stderr } from "../terminal/output.ts";

export function writeOutput(file: string, text: string): void {
  withWriteErrors(file, () => Deno.writeTextFileSync(file, text));
  stderr.line(`Wrote ${file}`);
}

export function withWriteErrors(file: string, write: () => void): void {
  try {
    write();
  } catch (error) {
    if (error instanceof Deno.errors.NotCapable || !(error instanceof Error)) throw error;
    throw usageError(
      `Cannot write ${file}: ${error.message.split(":", 1)[0]}`,
      "Name a file in a folder that exists and that you may write to",
    );
  }
}
