import type { DefinitionDocument } from "../types/definitions.ts";
import type { Handler, Servable } from "../types/handlers.ts";
import type { Lease } from "./lease.ts";

/** The workflows that one worker serves. */
export class Catalog {
  readonly #documents: DefinitionDocument[] = [];
  readonly #handlers = new Map<string, Map<string, Handler>>();

  add(workflow: Servable): void {
    const document = workflow.document();
    const name = nameOf(document.id, document.version);
    if (this.#handlers.has(name)) {
      throw new TypeError(`Workflow ${name} is registered twice. Give each its own version`);
    }
    this.#documents.push(document);
    this.#handlers.set(name, workflow.handlers());
  }

  /** Those with a version come first, so that the daemon cannot give their number to another. */
  documents(): DefinitionDocument[] {
    const isUnversioned = ({ version }: DefinitionDocument): number =>
      Number(version === undefined);
    return [...this.#documents].sort((a, b) => isUnversioned(a) - isUnversioned(b));
  }

  handlerFor(
    { definition_id: id, definition_version: version, step_key }: Lease,
  ): Handler | undefined {
    const handlers = this.#handlers.get(nameOf(id, version)) ?? this.#handlers.get(nameOf(id));
    const bracketAt = step_key.indexOf("[");
    return handlers?.get(bracketAt === -1 ? step_key : step_key.slice(0, bracketAt));
  }
}

function nameOf(id: string, version?: number): string {
  return version === undefined ? id : `${id} v${version}`;
}
