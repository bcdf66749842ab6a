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
