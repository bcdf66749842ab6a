import type { Connection } from "../http/connection.ts";
import type { Definition, DefinitionDocument, StoredDefinition } from "../types/definitions.ts";

const PATH = "/v1/api/definitions";

export class Definitions {
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Stores a document or a built workflow. A body that is already stored keeps its version. */
  create(
    source: DefinitionDocument | { document(): DefinitionDocument },
  ): Promise<StoredDefinition> {
    const body = "document" in source ? source.document() : source;
    const { project } = this.#connection;
    return this.#connection.call("POST", PATH, { body, query: { project } });
  }

  /** Every stored version, by id and then highest first. */
  list(filter: { id?: string } = {}): Promise<Definition[]> {
    const { project } = this.#connection;
    return this.#connection.call("GET", PATH, { query: { project, ...filter } });
  }

  /** One version, by default the highest. */
  get(id: string, options: { version?: number } = {}): Promise<Definition> {
    const query = { project: this.#connection.project, ...options };
    return this.#connection.call("GET", `${PATH}/${encodeURIComponent(id)}`, { query });
  }
}
