import type { DatabaseSync, SQLInputValue, StatementSync } from "node:sqlite";
import { parseJson } from "../base/json.ts";

/** A statement that is prepared once, at its first use. */
export interface Query<Params, Row> {
  sql: string;
  run(params: Params): void;
  /** Runs it, and returns the number of rows changed. */
  count(params: Params): number;
  /** Returns the new row's id, without the temporary table that RETURNING costs. */
  insert(params: Params): number;
  get(params: Params): Row | undefined;
  all(params: Params): Row[];
  /** For a statement that always gives a row, such as a count. */
  one(params: Params): Row;
}

const PARAMETER = /:([a-z]\w*)/g;

/**
 * Rows and parameters cross this border by name: `run_id` is read as `runId`, `input_json` is
 * parsed into `input`, `:inputJson` is written from `input`, NULL is `undefined`, and a name that
 * opens with `is`, `may` or `takes` is a boolean.
 */
export function query<Params, Row = never>(db: DatabaseSync, sql: string): Query<Params, Row> {
  const names = [...new Set(sql.match(PARAMETER))];
  const parameters = names.map((name) => field(name.slice(1)));
  let columns: Field[] = [];
  let prepared: StatementSync | undefined;

  function statement(): StatementSync {
    if (prepared) return prepared;
    prepared = db.prepare(sql.replace(PARAMETER, (name) => `?${names.indexOf(name) + 1}`));
    // Deno has this method of Node's, but not its type.
    (prepared as StatementSync & { setReturnArrays(on: boolean): void }).setReturnArrays(true);
    columns = prepared.columns().map(({ name }) => field(camelCase(name)));
    return prepared;
  }

  function bind(params: Params): SQLInputValue[] {
    return parameters.map(({ name, isJson, isFlag }) => {
      const value = (params as Record<string, unknown>)[name];
      if (isFlag) return value ? 1 : 0;
      if (value === undefined) return null;
      return isJson ? JSON.stringify(value) : value as SQLInputValue;
    });
  }

  function toRow(cells: unknown): Row {
    const row: Record<string, unknown> = {};
    for (let index = 0; index < columns.length; index++) {
      const cell = (cells as unknown[])[index];
      if (cell === null) continue;
      const { name, isJson, isFlag } = columns[index]!;
      row[name] = isJson ? parseJson(cell as string) : isFlag ? cell === 1 : cell;
    }
    return row as Row;
  }

  return {
    sql,
    // The driver's own `run` builds a report, which takes a sixth of a small write's time.
    run: (params) => void statement().get(...bind(params)),
    count: (params) => Number(statement().run(...bind(params)).changes),
    insert: (params) => Number(statement().run(...bind(params)).lastInsertRowid),
    get(params) {
      const cells = statement().get(...bind(params));
      return cells && toRow(cells);
    },
    all: (params) => statement().all(...bind(params)).map(toRow),
    one: (params) => toRow(statement().get(...bind(params))),
  };
}

interface Field {
  name: string;
  isJson: boolean;
  isFlag: boolean;
}

function field(name: string): Field {
  return {
    name: name.replace(/Json$/, ""),
    isJson: name.endsWith("Json"),
    isFlag: /^(is|may|takes)[A-Z]/.test(name),
  };
}

function camelCase(column: string): string {
  return column.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase());
}
