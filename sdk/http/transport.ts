/** A daemon with no key sends a token in this header, and is quicker when it is sent back. */
export const TOKEN_HEADER = "x-rayline-token";

export interface HttpRequest {
  method: string;
  url: string;
  headers: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
}

export interface HttpReply {
  status: number;
  text: string;
  /** The `x-rayline-token` header, if the answer has one. */
  token?: string | null;
}

/** How requests reach the daemon. Both calls reject only when no answer comes. */
export interface Transport {
  /** Resolves with the whole answer, or gives up when there is none after `timeoutMs`. */
  send(request: HttpRequest, timeoutMs: number): Promise<HttpReply>;
  /** Resolves as soon as the answer begins, for a stream. */
  open(request: HttpRequest): Promise<Response>;
}

export function timedOut(timeoutMs: number): Error {
  return new Error(`nothing came for ${timeoutMs} ms`);
}

/** Requests for this machine never go through a proxy, which would see their key. */
export function isLoopback({ hostname }: URL): boolean {
  return /^((.+\.)?localhost|127(\.\d+){3}|\[::1\]|0\.0\.0\.0)$/.test(hostname);
}
