// Every request of the page. The key travels in a header, so a file is fetched into a Blob.

import { computed, signal } from "@preact/signals";
import { includesScope, type KeyScope } from "../../protocol/key_scopes.ts";
import type { Session, SignIn } from "../../protocol/replies/daemon.ts";
import { ApiError, ConnectionError, Rayline } from "../../sdk/mod.ts";
import { pageLocation } from "../shell/router.ts";
import { parseReply } from "../text/typed_json.ts";
import { storedSignal } from "./storage.ts";

/** With the page's own path, so that it also works under a proxy's prefix. */
export const ENDPOINT = new URL(".", location.href).href.replace(/\/$/, "");

export const apiKey = storedSignal("key");
export const session = signal<Session | undefined>(undefined);
export const chosenProject = storedSignal("project");

export const project = computed((): string => {
  const projects = session.value?.projects ?? [];
  return [chosenProject.value, "default"].find((name) => projects.includes(name)) ??
    projects[0] ?? "default";
});

/** Set on an answer link's page, where it takes the place of the key. It is never stored. */
export const linkToken = computed((): string | undefined => {
  const [screen, token = ""] = pageLocation.value.segments;
  return screen === "answer" ? encodeURIComponent(token) : undefined;
});

export const client = computed(() => clientWith(linkToken.value ?? apiKey.value));

export function clientWith(key: string): Rayline {
  return new Rayline({ endpoint: ENDPOINT, apiKey: key, parseJson: parseReply });
}

export function may(scope: KeyScope): boolean {
  return includesScope(session.value?.scopes ?? [], scope);
}

/** A path whose interpolated parts each stay one segment. */
export function path(fixed: TemplateStringsArray, ...parts: (string | number)[]): string {
  return String.raw(fixed, ...parts.map(encodeURIComponent));
}

export function get<Reply>(route: string, query?: Record<string, unknown>): Promise<Reply> {
  return client.peek().request<Reply>("GET", route, { query });
}

/** Null for what is not there. */
export function find<Reply>(route: string, query?: Record<string, unknown>): Promise<Reply | null> {
  return get<Reply>(route, query)
    .catch((error: unknown) => isRefusal(error, 404) ? null : Promise.reject(error));
}

/** `repeatable` is for a body with an idempotency key: it is sent again if no reply comes. */
export function post<Reply>(
  route: string,
  body: object = {},
  { repeatable = false } = {},
): Promise<Reply> {
  return client.peek().request<Reply>("POST", route, { body, repeatable });
}

/** `crypto.randomUUID` is missing from a page on plain HTTP. */
export function newIdempotencyKey(): string {
  const words = crypto.getRandomValues(new Uint32Array(4));
  return `ui-${[...words].map((word) => word.toString(16).padStart(8, "0")).join("")}`;
}

/** Whether the request may have taken effect anyway. A proxy's 502 or 504 leaves that open. */
export function isReplyLost(error: unknown): boolean {
  return error instanceof ConnectionError || isRefusal(error, 502) || isRefusal(error, 504);
}

export function isRefusal(error: unknown, status: number): error is ApiError {
  return error instanceof ApiError && error.status === status;
}

/** A field that a refusal adds to its message, such as `constraint`. */
export function detailOf(error: unknown, field: string): unknown {
  return error instanceof ApiError ? Object(error.body)[field] : undefined;
}

export async function getBlob(route: string, headers: Record<string, string> = {}): Promise<Blob> {
  const response = await fetch(ENDPOINT + route, { headers: { ...headers, ...credentials() } });
  // A proxy's error page is not JSON.
  if (!response.ok) throw new ApiError(response.status, await response.json().catch(() => null));
  return await response.blob();
}

/** By XHR, since `fetch` tells nothing of an upload's progress. */
export function upload(
  route: string,
  form: FormData,
  onProgress: (fraction: number) => void,
): Promise<void> {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", ENDPOINT + route);
    for (const header of Object.entries(credentials())) request.setRequestHeader(...header);
    request.responseType = "json";
    request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    request.onload = () =>
      request.status < 300 ? resolve() : reject(new ApiError(request.status, request.response));
    request.onerror = () => reject(new ConnectionError(ENDPOINT, "the upload was cut off"));
    request.send(form);
  });
}

/** Exchanges the code of a sign-in link for its key. A used code gives none. */
export async function keyOfLink(code: string): Promise<string | undefined> {
  const reply = await post<SignIn>("/v1/api/sign-in", { code }).catch(() => undefined);
  return reply?.key;
}

function credentials(): Record<string, string> {
  return client.peek().connection.credentials;
}
