export const KEY_SCOPES = ["ingest", "read", "write", "execute", "worker", "admin"] as const;

export type KeyScope = typeof KEY_SCOPES[number];

export interface ApiKey {
  key: string;
  scopes: KeyScope[];
  /** Unset reaches every project. */
  projects?: string[];
}
