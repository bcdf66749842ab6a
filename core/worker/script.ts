import { Buffer } from "node:buffer";
import { resolve } from "node:path";
import { explain } from "../base/errors.ts";
import { writeOnce } from "../base/files.ts";
import { KiB, MAX_PAYLOAD_BYTES, MiB } from "../base/limits.ts";
import { Excerpt } from "../base/text.ts";
import type { ProcessEnd, ProcessSpec, Slot, StepContext } from "./processes/process.ts";
import { fitsInEnvironment, MAX_VARIABLE_BYTES } from "./processes/launch_request.ts";

export interface Script {
  name: string;
  /** The pinned text, with no BOM and with LF line ends. */
  body: string;
  /** Where it was pinned from, if that was a file of its own. */
  path?: string;
}

export interface ScriptStep extends StepContext, Pick<ProcessSpec, "onOutput" | "hasAnswered"> {
  input?: string;
  /** An existing private folder, for files that last as long as the step. */
  scratchDir: string;
}

export interface ScriptResult {
  end: ProcessEnd;
  stdoutTail: string;
  stderrTail: string;
  /** Whether either tail lacks its stream's beginning. */
  truncated: boolean;
  /** What the script wrote to RAY_OUTPUT, if it made that file. */
  data?: string;
  /** Why RAY_OUTPUT cannot be used. */
  problem?: string;
}

type Command = Pick<ProcessSpec, "argv" | "env">;

/**
 * Runs the text in the file $1 as though it were the file $0. Sourcing would show the copy's path
 * in BASH_SOURCE. That cannot be assigned but can be imported, and once it is an array again bash
 * keeps it up for sourced files. All is on one line, so that line numbers are the script's own.
 */
const RUN_IN_PLACE = 'export -n BASH_SOURCE; declare -a BASH_SOURCE; eval "shift; $(<"$1")"';

/** Uses up the slot, whether or not the script can start. */
export async function runScript(
  slot: Slot,
  script: Script,
  step: ScriptStep,
): Promise<ScriptResult> {
  const output = { stdout: new Excerpt(), stderr: new Excerpt() };
  const resultOf = (end: ProcessEnd): ScriptResult => ({
    end,
    stdoutTail: output.stdout.tail,
    stderrTail: output.stderr.tail,
    truncated: output.stdout.truncated || output.stderr.truncated,
  });

  using scratch = new ScratchFiles(resolve(step.scratchDir, String(slot.group)));
  let command: Command;
  const { retryWrite = writeOnce } = step;
  try {
    command = await retryWrite(() => prepare(script, step.input, scratch));
  } catch (error) {
    slot.release();
    if (step.signal.aborted) return resultOf({ kind: "stopped" });
    return resultOf({ kind: "not_started", reason: explain(error) });
  }

  const dataFile = scratch.pathFor("output");
  const end = await slot.run({
    ...step,
    argv: command.argv,
    env: { CLAUDECODE: undefined, ...step.env, ...command.env, RAY_OUTPUT: dataFile },
    onOutput(stream, text) {
      output[stream].add(text);
      return step.onOutput(stream, text);
    },
  });
  const data = readData(dataFile);
  if (!data) scratch.forget(dataFile);
  return { ...resultOf(end), ...(end.kind === "exited" && data) };
}

function prepare(script: Script, input: string | undefined, scratch: ScratchFiles): Command {
  const inputFits = fitsInEnvironment("RAYMOND_INPUT", input ?? "");
  if (!inputFits && !script.body.includes("RAY_INPUT_FILE")) {
    throw new Error(
      `The input of ${script.name} is too large for RAYMOND_INPUT (${MAX_VARIABLE_BYTES / KiB} ` +
        `KiB) or holds a NUL character. Read it from the file named by RAY_INPUT_FILE instead`,
    );
  }
  const env = {
    RAYMOND_INPUT: inputFits ? input : undefined,
    RAY_INPUT_FILE: scratch.write("input", input ?? ""),
  };

  const path = script.path && resolve(script.path);
  if (path && holdsText(path, script.body)) return { argv: ["bash", path], env };
  const copy = scratch.write("sh", script.body);
  if (!path) return { argv: ["bash", copy], env };
  return {
    argv: ["bash", "--norc", "-c", RUN_IN_PLACE, path, copy],
    env: { ...env, BASH_SOURCE: path },
  };
}

function holdsText(path: string, text: string): boolean {
  const expected = Buffer.from(text);
  try {
    const { isFile, size } = Deno.statSync(path);
    return isFile && size === expected.length && expected.equals(Deno.readFileSync(path));
  } catch {
    return false;
  }
}

function readData(path: string): Pick<ScriptResult, "data" | "problem"> | undefined {
  try {
    const { isFile, size } = Deno.lstatSync(path);
    if (!isFile) return { problem: 'RAY_OUTPUT is not a regular file. Write with > "$RAY_OUTPUT"' };
    if (size <= MAX_PAYLOAD_BYTES) return { data: Deno.readTextFileSync(path) };
    return {
      problem: `RAY_OUTPUT holds ${size} bytes, over the limit of ${MAX_PAYLOAD_BYTES / MiB} ` +
        "MiB. Keep the data in the task folder and pass its path",
    };
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return undefined;
    return { problem: `Cannot read RAY_OUTPUT: ${explain(error)}` };
  }
}

class ScratchFiles implements Disposable {
  readonly #prefix: string;
  readonly #paths = new Set<string>();

  constructor(prefix: string) {
    this.#prefix = prefix;
  }

  pathFor(extension: string): string {
    const path = `${this.#prefix}.${extension}`;
    this.#paths.add(path);
    return path;
  }

  /** For a file that was never made: failing to remove one costs more than removing it. */
  forget(path: string): void {
    this.#paths.delete(path);
  }

  write(extension: string, text: string): string {
    const path = this.pathFor(extension);
    Deno.writeTextFileSync(path, text, { mode: 0o600 });
    return path;
  }

  [Symbol.dispose](): void {
    for (const path of this.#paths) {
      try {
        Deno.removeSync(path, { recursive: true });
      } catch {
        // It was never made, or it goes with the folder.
      }
    }
  }
}
