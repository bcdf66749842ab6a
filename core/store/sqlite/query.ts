import type { DatabaseSync, StatementSync } from "node:sqlite";
import { parametersOf, type Query, rowReader } from "../query.ts";

export function query<Params, Row = never>(db: DatabaseSync, source: string): Query<Params, Row> {
  const { sql, bind } = parametersOf<Params>(source.replaceAll("index_key(", "("), "?");
  let toRow: (cells: unknown) => Row;
  let prepared: StatementSync | undefined;

  function statement(): StatementSync {
    if (prepared) return prepared;
    [prepared, toRow] = prepare<Row>(db, sql);
    return prepared;
  }

  function get(params: Params): Row | undefined {
    const cells = statement().get(...bind(params));
    return cells && toRow(cells);
  }

  return {
    sql,
    // The driver's own `run` builds a report, which takes a sixth of a small write's time.
    run: (params) => void statement().get(...bind(params)),
    count: (params) => Number(statement().run(...bind(params)).changes),
    insert: (params) => Number(statement().run(...bind(params)).lastInsertRowid),
    get,
    all: (params) => statement().all(...bind(params)).map(toRow),
    one: (params) => get(params)!,
    prefetch() {},
  };
}

export function* scan<Row>(db: DatabaseSync, sql: string): Iterable<Row> {
  const [statement, toRow] = prepare<Row>(db, sql);
  for (const cells of statement.iterate()) yield toRow(cells);
}

function prepare<Row>(db: DatabaseSync, sql: string): [StatementSync, (cells: unknown) => Row] {
  const statement = db.prepare(sql);
  // Deno has this method of Node's, but not its type.
  (statement as StatementSync & { setReturnArrays(on: boolean): void }).setReturnArrays(true);
  return [statement, rowReader(statement.columns().map(({ name }) => name))];
}
