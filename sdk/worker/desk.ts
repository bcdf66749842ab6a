import type { Connection } from "../http/connection.ts";
import type { DefinitionDocument } from "../types/definitions.ts";
import type { ClaimAnswer } from "./lease.ts";
import type { Result } from "./result.ts";

/** The daemon's routes for workers. Each call is one try. */
export class Desk {
  readonly #connection: Connection;
  readonly #registrationJson: string;
  /** The fields that every claim has, written once, without their braces. */
  readonly #claimFieldsJson: string;

  constructor(connection: Connection, workerId: string, documents: DefinitionDocument[]) {
    const identity = { project: connection.project, worker_id: workerId };
    const definitions = documents.map(({ id, version }) => ({ id, version }));
    this.#connection = connection;
    this.#registrationJson = JSON.stringify({ ...identity, definitions: documents });
    this.#claimFieldsJson = JSON.stringify({ ...identity, definitions, start: true }).slice(1, -1);
  }

  /** Stores the definitions, and gives the time between heartbeats. */
  async register(signal: AbortSignal): Promise<number> {
    const options = { json: this.#registrationJson, signal };
    const answer = await this.#connection.send("POST", "/v1/api/workers/register", options);
    return (answer as { heartbeat_ms: number }).heartbeat_ms;
  }

  poll(max: number, waitMs: number, signal: AbortSignal): Promise<ClaimAnswer> {
    return this.#claim(`"max":${max},"wait_ms":${waitMs}`, { waitMs, signal });
  }

  /** Hands in results and takes up to `max` new leases, in one commit. */
  exchange(results: Result[], max: number): Promise<ClaimAnswer> {
    const resultsJson = results.map(({ json }) => json).join();
    return this.#claim(`"max":${max},"wait_ms":0,"results":[${resultsJson}]`);
  }

  renew(leaseId: string, call: "started" | "heartbeat"): Promise<unknown> {
    return this.#connection.send("POST", `/v1/api/steps/${leaseId}/${call}`, { json: "{}" });
  }

  #claim(
    fieldsJson: string,
    options?: { waitMs: number; signal: AbortSignal },
  ): Promise<ClaimAnswer> {
    const sent = { ...options, json: `{${this.#claimFieldsJson},${fieldsJson}}` };
    return this.#connection.send("POST", "/v1/api/steps/claim", sent) as Promise<ClaimAnswer>;
  }
}
