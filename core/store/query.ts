// Rows and parameters cross this border by name: `run_id` is read as `runId`, `input_json` is
// parsed into `input`, `:inputJson` is written from `input`, NULL is `undefined`, and a name that
// opens with `is`, `may` or `takes` is a boolean, stored as 0 or 1.

import { parseJson } from "../base/json.ts";

/** A statement that is prepared once, at its first use. */
export interface Query<Params, Row> {
  /** As its database gets it. */
  sql: string;
  /** On PostgreSQL it does not wait, so its error is thrown later in the same command. */
  run(params: Params): void;
  /** Runs it, and returns the number of rows changed. */
  count(params: Params): number;
  /** Returns the new row's id. That must be the first column, with `:newId` as its value. */
  insert(params: Params): number;
  get(params: Params): Row | undefined;
  all(params: Params): Row[];
  /** For a statement that always gives a row, such as a count. */
  one(params: Params): Row;
  /**
   * Says which `get`s are coming, so that PostgreSQL answers them in one round trip. Each answer
   * is used once, in this transaction, which must not change the row before then.
   */
  prefetch(each: () => Params[]): void;
}

export type Value = string | number | Uint8Array | null;

const PARAMETER = /:([a-z]\w*)/g;

/** Numbers the statement's parameters, each after the database's own `mark`. */
export function parametersOf<Params>(
  source: string,
  mark: "?" | "$",
): { sql: string; bind(params: Params): Value[] } {
  const names = [...new Set(source.match(PARAMETER))];
  const parameters = names.map((name) => field(name.slice(1)));
  return {
    sql: source.replace(PARAMETER, (name) => `${mark}${names.indexOf(name) + 1}`),
    bind: (params) =>
      parameters.map(({ name, isJson, isFlag }) => {
        const value = (params as Record<string, unknown>)[name];
        if (isFlag) return value ? 1 : 0;
        if (value === undefined) return null;
        return isJson ? JSON.stringify(value) : value as Value;
      }),
  };
}

/** Gives the function that makes a row of an array of cells. */
export function rowReader<Row>(columnNames: string[]): (cells: unknown) => Row {
  const columns = columnNames.map((name) => field(camelCase(name)));
  return (cells) => {
    const row: Record<string, unknown> = {};
    for (let index = 0; index < columns.length; index++) {
      const cell = (cells as unknown[])[index];
      if (cell === null) continue;
      const { name, isJson, isFlag } = columns[index]!;
      row[name] = isJson ? parseJson(cell as string) : isFlag ? cell === 1 : cell;
    }
    return row as Row;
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
