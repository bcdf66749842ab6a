import type { CodeWorkflow } from "../code/workflow.ts";
import type { DefinitionDocument } from "../types/definitions.ts";
import type { Handler, Servable } from "../types/handlers.ts";
import type { Lease } from "./lease.ts";

/** The workflows that one worker serves. */
export class Catalog {
  readonly #documents: DefinitionDocument<object>[] = [];
  readonly #handlers = new Map<string, Map<string, Handler> | CodeWorkflow>();

  add(workflow: Servable | CodeWorkflow): void {
    const document = workflow.document();
    const name = nameOf(document.id, document.version);
    if (this.#handlers.has(name)) {
      throw new TypeError(`Workflow ${name} is registered twice. Give each its own version`);
    }
    this.#documents.push(document);
    this.#handlers.set(name, "code" in workflow ? workflow : workflow.handlers());
  }

  /** Those with a version come first, so that the daemon cannot give their number to another. */
  documents(): DefinitionDocument<object>[] {
    const isUnversioned = ({ version }: DefinitionDocument<object>): number =>
      Number(version === undefined);
    return [...this.#documents].sort((a, b) => isUnversioned(a) - isUnversioned(b));
  }

  functionFor(lease: Lease): CodeWorkflow | undefined {
    const found = lease.kind === "function" ? this.#codeFor(lease) : undefined;
    return found instanceof Map ? undefined : found;
  }

  handlerFor(lease: Lease): Handler | undefined {
    const { step_key } = lease;
    const handlers = this.#codeFor(lease);
    if (!(handlers instanceof Map)) return undefined;
    const bracketAt = step_key.indexOf("[");
    return handlers.get(bracketAt === -1 ? step_key : step_key.slice(0, bracketAt));
  }

  #codeFor({ definition_id: id, definition_version: version }: Lease) {
    return this.#handlers.get(nameOf(id, version)) ?? this.#handlers.get(nameOf(id));
  }
}

function nameOf(id: string, version?: number): string {
  return version === undefined ? id : `${id} v${version}`;
}
