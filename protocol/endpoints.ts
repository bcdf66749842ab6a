// How a client finds the daemon that leads, among several that share a database. The SDK and
// `ray worker` both use it, so it imports nothing.

/** The `reason` of a 503 for a request that was not begun, and so may be sent again. */
export const NOT_LEADING = "not_leading";

const PROBE_TIMEOUT_MS = 3000;
const LOOK_EVERY_MS = 1000;

/** Resolves with the status of a GET, or rejects if none comes in time. */
export type Probe = (url: string, path: string, timeoutMs: number) => Promise<number>;

/** Where one request goes. */
export interface Target {
  url: string;
  /** Aborts with the caller's own signal, and when another daemon is found to lead. */
  signal: AbortSignal | undefined;
  /** Call when the request is over. `status` is unset if no whole answer came. */
  done(status: number | undefined): void;
}

export class Endpoints {
  /** Whether any of them has ever answered. Until then, they may all be wrong. */
  hasAnswered = false;
  readonly #urls: string[];
  readonly #probe: Probe;
  /** With the URL that each went to. */
  readonly #inFlight = new Map<AbortController, string>();
  #current: string;
  #mustFindLeader = true;
  #search: Promise<void> | undefined;
  #watch: ReturnType<typeof setInterval> | undefined;
  #hasHeardLately = false;

  constructor(urls: string[], probe: Probe) {
    this.#urls = urls;
    this.#current = urls[0]!;
    this.#probe = probe;
  }

  /** Has the next request ask who leads first. */
  recheckLeader(): void {
    this.#mustFindLeader = true;
  }

  async choose(signal?: AbortSignal): Promise<Target> {
    if (this.#urls.length === 1) {
      return { url: this.#current, signal, done: (status) => this.hasAnswered ||= !!status };
    }
    if (this.#mustFindLeader) await (this.#search ??= this.#findLeader());
    const url = this.#current;
    const request = new AbortController();
    const abort = (): void => request.abort(signal?.reason);
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort);
    this.#inFlight.set(request, url);
    this.#watch ??= setInterval(() => this.#lookForSuccessor(), LOOK_EVERY_MS);
    const done = (status: number | undefined): void => {
      signal?.removeEventListener("abort", abort);
      if (!this.#inFlight.delete(request)) return;
      if (this.#inFlight.size === 0) {
        clearInterval(this.#watch);
        this.#watch = undefined;
      }
      if (url !== this.#current || signal?.aborted) return;
      if (status === undefined || status >= 502) this.recheckLeader();
      else this.#hasHeardLately = true;
    };
    return { url, signal: request.signal, done };
  }

  /** If none leads, it picks one that answers, whose refusal will say why. */
  async #findLeader(): Promise<void> {
    const answered: string[] = [];
    const leader = await this.#firstReady(this.#urls, answered);
    if (leader) this.#follow(leader);
    else if (!answered.includes(this.#current)) this.#current = answered[0] ?? this.#current;
    this.#search = undefined;
  }

  /** A frozen or unreachable leader breaks no connection, so only its successor can tell of it. */
  async #lookForSuccessor(): Promise<void> {
    const isSilent = !this.#hasHeardLately;
    this.#hasHeardLately = false;
    const others = this.#urls.filter((url) => this.#mustFindLeader || url !== this.#current);
    const leader = isSilent && await this.#firstReady(others);
    if (leader) this.#follow(leader);
  }

  #firstReady(urls: string[], answered: string[] = []): Promise<string | undefined> {
    return Promise.any(urls.map(async (url) => {
      const status = await this.#probe(url, "/readyz", PROBE_TIMEOUT_MS);
      this.hasAnswered = true;
      answered.push(url);
      if (status !== 200) throw new Error(`${url} does not lead`);
      return url;
    })).catch(() => undefined);
  }

  #follow(leader: string): void {
    this.#mustFindLeader = false;
    this.#current = leader;
    for (const [request, url] of this.#inFlight) {
      if (url !== leader) request.abort(new Error(`${leader} has taken over`));
    }
  }
}
