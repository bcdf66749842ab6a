import { DatabaseSync } from "node:sqlite";

export function openReader(path) {
  const db = new DatabaseSync(path, { readOnly: true });
  const prepared = new Map();
  return {
    rows(sql) {
      if (!prepared.has(sql)) prepared.set(sql, db.prepare(sql));
      return prepared.get(sql).all();
    },
    [Symbol.dispose]: () => db.close(),
  };
}
