import type { Query } from "./query.ts";

/** Every project that a store names, by that store's `projectAfter`. */
export function* projectsBy(
  projectAfter: Query<{ project: string }, { project?: string }>,
): Generator<string> {
  for (let after = "";;) {
    const { project } = projectAfter.one({ project: after });
    if (project === undefined) return;
    yield after = project;
  }
}
