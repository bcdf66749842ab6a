import type { WorkflowFunction } from "../types/code.ts";
import type { CodeBody, DefinitionDocument } from "../types/definitions.ts";

/** All of a workflow that a replay needs. */
export interface Program<Input = never> {
  readonly code: WorkflowFunction<Input>;
  /** The present name of each call or map that runs may have stored under another. */
  readonly renamed?: Readonly<Record<string, string>>;
}

/** A workflow that is a function. Register it with a worker, or give it to `runLocal`. */
export class CodeWorkflow<Input = never, Output = unknown> implements Program<Input> {
  readonly id: string;
  readonly version: number | undefined;
  readonly code: WorkflowFunction<Input>;
  readonly renamed: Program["renamed"];
  declare readonly "~output"?: Output;
  readonly #settings: object;

  constructor(
    { id, version, settings }: { id: string; version: number | undefined; settings: object },
    { code, renamed }: Program<Input>,
  ) {
    if (typeof code !== "function") {
      throw new TypeError(`Workflow "${id}" needs a function, as in async (ctx, input) => …`);
    }
    this.id = id;
    this.version = version;
    this.code = code;
    this.renamed = renamed;
    this.#settings = settings;
  }

  document(): DefinitionDocument<CodeBody> {
    const { id, version } = this;
    return { id, kind: "workflow", version, body: { form: "code", ...this.#settings } };
  }
}
