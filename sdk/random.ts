/** Not `crypto.randomUUID`, which browsers withhold from pages served over plain HTTP. */
export function randomHex(byteCount: number): string {
  let hex = "";
  for (const byte of crypto.getRandomValues(new Uint8Array(byteCount))) {
    hex += byte.toString(16).padStart(2, "0");
  }
  return hex;
}

/** The daemon treats a blank key as none, and a retry without a key would take effect twice. */
export function givenOrRandomKey(given: string | undefined): string {
  // The time comes first, so that new keys fall side by side in the daemon's index.
  return given?.trim() ? given : `${Date.now().toString(36)}-${randomHex(12)}`;
}
