/** Counts what a store is asked to do from now on, which does not depend on the machine's load. */
export function countWork(store) {
  const work = { statements: 0, charsWritten: 0, charsRead: 0 };
  const queries = Object.values(store).filter(Boolean).flatMap(Object.values).filter((member) =>
    member?.sql
  );
  for (const query of queries) {
    for (const method of ["run", "count", "insert", "get", "all", "one"]) {
      const real = query[method];
      if (!real) continue;
      query[method] = (...params) => {
        const rows = real(...params);
        work.statements++;
        if (!/^\s*SELECT/.test(query.sql)) {
          work.charsWritten += JSON.stringify(params.at(-1) ?? "").length;
        }
        work.charsRead += JSON.stringify(rows ?? "").length;
        return rows;
      };
    }
  }
  return work;
}
