/** Random bytes are fetched ahead, since a call for a few costs as much as one for all of these. */
const pool = new Uint8Array(1024);
let used = pool.length;

/** Not `crypto.randomUUID`, which browsers withhold from pages served over plain HTTP. */
export function randomHex(byteCount: number): string {
  let hex = "";
  for (let count = 0; count < byteCount; count++) {
    if (used === pool.length) {
      crypto.getRandomValues(pool);
      used = 0;
    }
    hex += pool[used++]!.toString(16).padStart(2, "0");
  }
  return hex;
}

/** The daemon treats a blank key as none, and a retry without a key would take effect twice. */
export function givenOrRandomKey(given: string | undefined): string {
  // The time comes first, so that new keys fall side by side in the daemon's index.
  return given?.trim() ? given : `${Date.now().toString(36)}-${randomHex(12)}`;
}
