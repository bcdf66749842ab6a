export const KEY_SCOPES = [
  "ingest",
  "read",
  "write",
  "start",
  "answer",
  "execute",
  "worker",
  "admin",
] as const;

export type KeyScope = typeof KEY_SCOPES[number];

/** Whether a key that was given `held` may do what needs `scope`. */
export function includesScope(held: readonly KeyScope[], scope: KeyScope): boolean {
  return held.includes(scope) || held.includes("admin") ||
    ((scope === "start" || scope === "answer") && held.includes("execute"));
}
