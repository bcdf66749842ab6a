// While no key is set, only the user who runs the daemon gets in. Asking the system who is calling
// takes milliseconds, so the reply carries a token that spares later requests the question. It is
// never a cookie, which a browser would also send to another user's server on another port.

import { RaylineError } from "../../../core/base/errors.ts";
import { isSameSecret, systemRandom } from "../../../core/base/ids.ts";
import { OwnSockets } from "./own_sockets.ts";

export const TOKEN_HEADER = "x-rayline-token";

/** One connection, shared by all of its requests. */
export interface Peer {
  readonly remoteAddr: Deno.NetAddr;
  readonly localAddr: Deno.NetAddr;
  /** Cached for this connection only, since another user may get the same port later. */
  isOwner?: boolean;
}

export class OwnerCheck {
  /** Lasts as long as this process, so it is worth nothing to whoever has the port next. */
  readonly token = systemRandom.hex(48);
  #sockets?: OwnSockets;

  hasToken(headers: Headers): boolean {
    const sent = headers.get(TOKEN_HEADER);
    return sent !== null && isSameSecret(sent, this.token);
  }

  async isOwner(peer: Peer, request: Request): Promise<boolean> {
    if (peer.isOwner) return true;
    this.#sockets ??= new OwnSockets(peer.localAddr);
    // If the caller has hung up, the socket that was found may be a later one on the same port.
    peer.isOwner = await this.#sockets.has(peer.remoteAddr) && !request.signal.aborted;
    return peer.isOwner;
  }

  async admit(peer: Peer, request: Request): Promise<void> {
    if (await this.isOwner(peer, request)) return;
    throw new RaylineError({
      code: "unauthorized",
      message: "This daemon has no key, so it lets in only the user who runs it",
      hint: "Call it as that user, or start it with --auth and send a key",
    });
  }
}
