// One session with the server: its prepared statements, its pipelined batches and its pings.

// @ts-types="@types/pg"
import type pg from "pg";
import { connect } from "./connect.ts";
import { type Failed, failureOf, lossOf } from "./failures.ts";
import type { Answer, Batch, Call, Failure, SessionOptions } from "./messages.ts";
import { decode, encode, widened } from "./values.ts";

/** The list of traces has a statement for each set of filters, so their number needs a bound. */
const MAX_PREPARED = 1000;
/** A plan that was made while a table was small may read all of it, so none is kept for long. */
const CALLS_PER_PLAN = 10_000;
const PINGS_PER_TIMEOUT = 4;

interface Prepared {
  name: string;
  parameterTypes: number[];
  columns: pg.FieldDef[];
}

/** The part of the library's connection that a custom query writes to. Its own types are older. */
interface Wire {
  parse(statement: { name: string; text: string; types: number[] }): void;
  describe(target: { type: "S"; name: string }): void;
  close(target: { type: "S"; name: string }): void;
  bind(portal: { statement: string; values: unknown[] }): void;
  execute(portal: { rows: number }): void;
  sync(): void;
}

type Cells = (string | null)[];

/** What came back for the last statements of a round trip. */
interface Received {
  /** How many statements succeeded. */
  done: number;
  rows: (Cells | null)[];
  takeRow?(cells: Cells): void;
  tag: string;
  columns: pg.FieldDef[];
}

export class Session {
  readonly name: string;
  /** Resolves when the connection breaks, or the server has been silent for too long. */
  readonly lost: Promise<Failure>;
  readonly #client: pg.Client;
  readonly #timeoutMs: number;
  readonly #prepared = new Map<string, Prepared>();
  readonly #watch: ReturnType<typeof setInterval>;
  readonly #resolveLost: (failure: Failure) => void;
  #loss: Failed | undefined;
  #parameterTypes: number[] = [];
  #statementCount = 0;
  #callsSincePlanning = 0;
  #tripsInFlight = 0;
  /** When the server last answered, or was asked with nothing else in flight. */
  #heardMs = performance.now();

  static async connect({ url, timeoutMs }: SessionOptions): Promise<Session> {
    const { client, name } = await connect(url, timeoutMs);
    return new Session(client, name, timeoutMs);
  }

  private constructor(client: pg.Client, name: string, timeoutMs: number) {
    const { promise, resolve } = Promise.withResolvers<Failure>();
    this.name = name;
    this.lost = promise;
    this.#resolveLost = resolve;
    this.#client = client;
    this.#timeoutMs = timeoutMs;
    client.on("error", (error) => this.#lose(error));
    client.connection.on("parameterDescription", (description: { dataTypeIDs: number[] }) => {
      this.#parameterTypes = description.dataTypeIDs;
    });
    this.#watch = setInterval(() => this.#pingOrGiveUp(), timeoutMs / PINGS_PER_TIMEOUT);
  }

  /** As the other end gave it when the session began. */
  get processId(): number {
    return (this.#client as pg.Client & { processID: number }).processID;
  }

  /** Runs any number of statements that take no parameters. Gives the last one's first row. */
  async script(sql: string): Promise<Record<string, unknown>> {
    return [await this.#watched(this.#client.query(sql))].flat().at(-1)?.rows[0] ?? {};
  }

  async run({ calls, wants, wantsColumns }: Batch): Promise<Answer> {
    // A statement is prepared in its turn, so that its error falls inside its own savepoint.
    let from = 0;
    for (const [index, [sql]] of calls.entries()) {
      if (this.#prepared.has(sql)) continue;
      if (index > from) await this.#execute(calls.slice(from, index), "all_rows");
      await this.#prepare(sql);
      from = index;
    }
    const { rows, tag } = await this.#execute(calls.slice(from), wants);
    const { columns } = this.#prepared.get(calls.at(-1)![0])!;
    if (this.#prepared.size > MAX_PREPARED) await this.#forgetStatements();
    if ((this.#callsSincePlanning += calls.length) > CALLS_PER_PLAN) {
      this.#callsSincePlanning = 0;
      await this.script("DISCARD PLANS");
    }
    return {
      rows: rows.map((cells) =>
        cells && cells.map((cell, at) => decode(cell, columns[at]!.dataTypeID))
      ),
      count: Number(/\d+$/.exec(tag)?.[0] ?? 0),
      columns: wantsColumns ? columns.map(({ name }) => name) : undefined,
    };
  }

  async close(): Promise<void> {
    if (!this.#loss) await this.#watched(this.#client.end()).catch(() => {});
    clearInterval(this.#watch);
  }

  async #execute(calls: Call[], wants: Batch["wants"]): Promise<Received> {
    const received = nothingReceived();
    const [first, maxRows] = wants === "all_rows"
      ? [calls.length - 1, 0]
      : [calls.length - wants, 1];
    if (wants !== "all_rows") received.rows = Array(wants).fill(null);
    try {
      received.takeRow = (cells) => {
        if (received.done < first) return;
        received.rows[maxRows ? received.done - first : received.rows.length] = cells;
      };
      return await this.#roundTrip(received, (wire) => {
        for (const [index, [sql, values]] of calls.entries()) {
          const { name, parameterTypes } = this.#prepared.get(sql)!;
          const encoded = values.map((value, at) => encode(value, parameterTypes[at]!));
          wire.bind({ statement: name, values: encoded });
          wire.execute({ rows: index >= first ? maxRows : 0 });
        }
      });
    } catch (error) {
      // Whether it took effect can be learnt only by reading the store afresh.
      if (calls[received.done]?.[0] === "COMMIT") throw this.#lose(error);
      throw error;
    }
  }

  /** The server infers the parameters' types, and takes a number beside `0` for one of 32 bits. */
  async #prepare(text: string): Promise<void> {
    const name = `s${++this.#statementCount}`;
    const parse = (types: number[]) =>
      this.#roundTrip(nothingReceived(), (wire) => {
        wire.close({ type: "S", name });
        wire.parse({ name, text, types });
        wire.describe({ type: "S", name });
      });
    let { columns } = await parse([]);
    const parameterTypes = this.#parameterTypes.map(widened);
    if (String(parameterTypes) !== String(this.#parameterTypes)) {
      ({ columns } = await parse(parameterTypes));
    }
    this.#prepared.set(text, { name, parameterTypes, columns });
  }

  async #forgetStatements(): Promise<void> {
    await this.#roundTrip(nothingReceived(), (wire) => {
      for (const { name } of this.#prepared.values()) wire.close({ type: "S", name });
    });
    this.#prepared.clear();
  }

  /** Sends what `write` does in one packet, as one custom query of the library's. */
  #roundTrip(received: Received, write: (wire: Wire) => void): Promise<Received> {
    if (this.#loss) return Promise.reject(this.#loss);
    const { promise, resolve, reject } = Promise.withResolvers<Received>();
    const query = {
      submit(connection: pg.Connection): void {
        connection.stream.cork();
        write(connection as unknown as Wire);
        connection.sync();
        connection.stream.uncork();
      },
      handleRowDescription: ({ fields }: { fields: pg.FieldDef[] }) => received.columns = fields,
      handleDataRow: ({ fields }: { fields: Cells }) => received.takeRow?.(fields),
      handleCommandComplete({ text }: { text: string }): void {
        received.tag = text;
        received.done++;
      },
      handlePortalSuspended: () => received.done++,
      handleError: reject,
      handleReadyForQuery: () => resolve(received),
    };
    this.#client.query(query);
    return this.#watched(promise);
  }

  async #watched<T>(answer: Promise<T>): Promise<T> {
    if (this.#tripsInFlight++ === 0) this.#heardMs = performance.now();
    try {
      return await answer;
    } catch (error) {
      // An error that is not the server's own is the connection's.
      const isServers = error instanceof Error && "severity" in error;
      if (!isServers || failureOf(error, this.name).kind === "lost") throw this.#lose(error);
      throw error;
    } finally {
      this.#tripsInFlight--;
      this.#heardMs = performance.now();
    }
  }

  /** The server ends a session that is silent for the timeout, as that of a frozen daemon is. */
  #pingOrGiveUp(): void {
    if (this.#tripsInFlight === 0) this.#roundTrip(nothingReceived(), () => {}).catch(() => {});
    else if (performance.now() - this.#heardMs > this.#timeoutMs) {
      this.#lose(new Error(`it has not answered for ${this.#timeoutMs / 1000} s`));
    }
  }

  #lose(error: unknown): Failed {
    if (this.#loss) return this.#loss;
    this.#loss = lossOf(error, this.name);
    clearInterval(this.#watch);
    this.#client.connection.stream.destroy();
    this.#resolveLost(this.#loss.failure);
    return this.#loss;
  }
}

function nothingReceived(): Received {
  return { done: 0, rows: [], tag: "", columns: [] };
}
