// Asks the operating system whether the caller's end of a connection belongs to our own user.

import { Buffer } from "node:buffer";
import { spawnBash } from "../../../core/worker/processes/bash.ts";
import script from "./own_sockets.sh" with { type: "text" };

type Address = Pick<Deno.NetAddr, "hostname" | "port">;

type Table = "tcp" | "tcp6";
type Sockets = Map<string, boolean>;

/**
 * Each table takes milliseconds to read, so one is read at a time. The kernel gives it in pieces,
 * and can skip a row while other sockets come and go, so a miss is tried again.
 */
const TRIES: Table[] = ["tcp", "tcp6", "tcp", "tcp6"];

/** The connections to one listening address. */
export class OwnSockets {
  readonly #server: Address;
  #running: Promise<unknown> = Promise.resolve();
  readonly #next = new Map<Table, { ports: Set<number>; sockets: Promise<Sockets> }>();

  constructor(server: Address) {
    this.#server = server;
  }

  /** The result must not be cached: once the socket closes, any user may take its port. */
  async has(client: Address): Promise<boolean> {
    const name = `${nameOf(client)}->${nameOf(this.#server)}`;
    for (const table of TRIES) {
      const isOwn = (await this.#list(table, client.port)).get(name);
      if (isOwn !== undefined) return isOwn;
    }
    return false;
  }

  /** One process runs at a time. Callers that come meanwhile share the next, never this one. */
  #list(table: Table, port: number): Promise<Sockets> {
    let next = this.#next.get(table);
    if (!next) {
      const ports = new Set<number>();
      const sockets = this.#running.then(() => {
        this.#next.delete(table);
        return listSockets(this.#server.port, table, [...ports]);
      });
      this.#next.set(table, next = { ports, sockets });
      this.#running = sockets.catch(() => {});
    }
    next.ports.add(port);
    return next.sockets;
  }
}

/** Whether this system names a socket's owner, tried on a connection to ourselves. */
export async function canTellOwners(): Promise<boolean> {
  try {
    using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
    using connection = await Deno.connect({ hostname: "127.0.0.1", port: listener.addr.port });
    return await new OwnSockets(listener.addr).has(connection.localAddr);
  } catch {
    return false;
  }
}

async function listSockets(serverPort: number, table: Table, ports: number[]): Promise<Sockets> {
  const inHex = ports.map((port) => port.toString(16).toUpperCase().padStart(4, "0"));
  const { stdout } = await spawnBash(script, {
    args: [String(serverPort), table, inHex.join("|")],
    env: { PATH: Deno.env.get("PATH") ?? "" },
    stdin: "null",
    stdout: "piped",
    stderr: "null",
  }).output();
  return readSockets(new TextDecoder().decode(stdout));
}

/** Whether each socket is our user's, by "LOCAL->REMOTE", from the script's output. */
export function readSockets(listing: string): Sockets {
  const lines = listing.trim().split("\n");
  const ownUid = /^uid (\d+)$/.exec(lines[0]!)?.[1];
  if (ownUid === undefined) {
    // lsof lists only our user's, and already names them so.
    return new Map(lines.filter((line) => line[0] === "n").map((line) => [line.slice(1), true]));
  }
  return new Map(
    lines.slice(1).map((line) => {
      const [, local = "", remote = "", , , , , uid, , inode] = line.trim().split(/\s+/);
      // A socket that was closed has no inode, and shows as root's whoever had it.
      return [`${nameInProc(local)}->${nameInProc(remote)}`, uid === ownUid && inode !== "0"];
    }),
  );
}

/** /proc writes an address as little-endian words of 32 bits, in hexadecimal. */
function nameInProc(text: string): string {
  const [address = "", port = ""] = text.split(":");
  const bytes = Buffer.from(address, "hex").swap32();
  const digits = bytes.toString("hex");
  // Java, for one, reaches an IPv4 address through an IPv6 socket.
  const isIpv4 = bytes.length === 4 || /^0{20}ffff/.test(digits);
  const hostname = isIpv4 ? bytes.subarray(-4).join(".") : digits.match(/.{4}/g)!.join(":");
  return nameOf({ hostname, port: parseInt(port, 16) });
}

function nameOf({ hostname, port }: Address): string {
  return `${hostname.includes(":") ? new URL(`http://[${hostname}]`).hostname : hostname}:${port}`;
}
