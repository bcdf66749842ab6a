import type { Registered } from "../../protocol/replies/definitions.ts";
import type { Connection } from "../http/connection.ts";
import type { DefinitionDocument } from "../types/definitions.ts";
import type { Claimed, HistoryPage } from "./lease.ts";
import type { Result } from "./result.ts";
import { ResultCache } from "./result_cache.ts";

/** The daemon's routes for workers. Each call is one try. */
export class WorkerApi {
  readonly resultCache: ResultCache;
  readonly #connection: Connection;
  readonly #identity: { project: string | undefined; worker_id: string };
  readonly #documents: DefinitionDocument<object>[];
  /** The fields that every claim has, without their braces. Registration writes them. */
  #claimFieldsJson: string | undefined;

  constructor(connection: Connection, workerId: string, documents: DefinitionDocument<object>[]) {
    this.#connection = connection;
    this.resultCache = new ResultCache(connection.parseJson);
    this.#identity = { project: connection.project, worker_id: workerId };
    this.#documents = documents;
  }

  /** Stores the definitions, and gives the time between heartbeats. */
  async register(signal: AbortSignal): Promise<number> {
    // Only the first registration deploys, so an old worker that reconnects undoes no newer deploy.
    const deploy = this.#claimFieldsJson === undefined;
    const json = JSON.stringify({ ...this.#identity, definitions: this.#documents, deploy });
    const path = "/v1/api/workers/register";
    const answer = await this.#connection.send("POST", path, { json, signal }) as Registered;
    // A daemon that comes back may have another store.
    this.resultCache.clear();
    const definitions = this.#documents.map(({ id, version }, index) =>
      version === undefined
        ? { id, code_version: answer.registered[index]?.version }
        : { id, version }
    );
    const claimFields = { ...this.#identity, definitions, start: true };
    this.#claimFieldsJson = JSON.stringify(claimFields).slice(1, -1);
    return answer.heartbeat_ms;
  }

  poll(max: number, waitMs: number, signal: AbortSignal): Promise<Claimed> {
    return this.#claim(`"max":${max},"wait_ms":${waitMs}`, { waitMs, signal });
  }

  /** Reports results and takes up to `max` new leases, in one commit. */
  exchange(results: Result[], max: number): Promise<Claimed> {
    const resultsJson = results.map(({ json }) => json).join();
    return this.#claim(`"max":${max},"wait_ms":0,"results":[${resultsJson}]`);
  }

  renew(leaseId: string, call: "started" | "heartbeat"): Promise<unknown> {
    return this.#connection.send("POST", `/v1/api/steps/${leaseId}/${call}`, { json: "{}" });
  }

  async readHistory(
    leaseId: string,
    after: number,
    waitMs: number,
    signal: AbortSignal,
  ): Promise<HistoryPage["history"]> {
    const options = { query: { after, wait_ms: waitMs }, waitMs, signal };
    const answer = await this.#connection.send("GET", `/v1/api/steps/${leaseId}/history`, options);
    return (answer as HistoryPage).history;
  }

  async #claim(
    fieldsJson: string,
    options?: { waitMs: number; signal: AbortSignal },
  ): Promise<Claimed> {
    const known = this.resultCache.known();
    const knownJson = JSON.stringify(
      [...known].map(([run_id, { revision }]) => ({ run_id, revision })),
    );
    const json = `{${this.#claimFieldsJson},${fieldsJson},"known_results":${knownJson}}`;
    const path = "/v1/api/steps/claim";
    const answer = await this.#connection.send("POST", path, { ...options, json }) as Claimed;
    // A daemon that does not know `known_results` sends `prior` whole.
    for (const lease of answer.leases) {
      if (lease.kind !== "function") lease.prior ??= this.resultCache.priorOf(lease, known);
    }
    return answer;
  }
}
