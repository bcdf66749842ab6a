const GIVE_UP_MS = 60_000;
const MAX_PAUSE_MS = 30;

/** Resolves with the first truthy value of `look`. The limit only keeps a failure from hanging. */
export async function until(look) {
  for (const startedMs = Date.now(); Date.now() - startedMs < GIVE_UP_MS;) {
    const lookedMs = performance.now();
    const value = await look();
    if (value) return value;
    // A look may be a request or a process, so a costly one is repeated less often.
    const pauseMs = Math.min(5 + 10 * (performance.now() - lookedMs), MAX_PAUSE_MS);
    await new Promise((resolve) => setTimeout(resolve, pauseMs));
  }
  throw new Error(`This never came true: ${look}`);
}

/** A zombie has died, and only waits for its parent to notice. */
export function isAlive(pid) {
  const { stdout } = new Deno.Command("ps", { args: ["-o", "stat=", "-p", String(pid).trim()] })
    .outputSync();
  return /^\s*[^Z\s]/.test(new TextDecoder().decode(stdout));
}
