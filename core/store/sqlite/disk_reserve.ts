// Deleting needs free space: a deletion is written to the log like any change, and the log can be
// emptied only if the store's file may grow by the pages that are waiting in it. So a file beside
// the store holds that much space back, and gives it up while a deletion on a full disk needs it.

import { explain, RaylineError } from "../../base/errors.ts";
import { isDiskFull, removeIfThere, statIfThere } from "../../base/files.ts";
import { KiB, MiB } from "../../base/limits.ts";

export const DISK_HINT = "Check the disk's free space and permissions";

/** What one slice of a deletion may write, beside the largest value that it deletes. */
const SLICE_BYTES = 2 * MiB;
const CHUNK_BYTES = 64 * KiB;
const GROWTH_BYTES = 512 * KiB;

export class DiskReserve {
  readonly #storePath: string;
  readonly #path: string;
  /** The size up to which the store is known to be covered. */
  #coveredBytes = 0;

  constructor(storePath: string) {
    this.#storePath = storePath;
    this.#path = `${storePath}.reserve`;
  }

  /** Call before a commit that grows the store to `storeBytes`. Throws if the disk is too full. */
  cover(storeBytes: number): void {
    if (storeBytes <= this.#coveredBytes) return;
    const fileBytes = statIfThere(this.#storePath)?.size;
    // The commit reports a store that was deleted.
    if (fileBytes === undefined) return;
    const pendingBytes = Math.ceil((storeBytes - fileBytes) / GROWTH_BYTES) * GROWTH_BYTES;
    const heldBytes = this.#growTo(SLICE_BYTES + Math.max(0, pendingBytes));
    this.#coveredBytes = fileBytes + heldBytes - SLICE_BYTES;
  }

  /** Call when the store's file may have shrunk. */
  recount(): void {
    this.#coveredBytes = 0;
  }

  /** Throws unless the reserve is whole and the disk has `extraBytes` more. */
  checkRoom(extraBytes: number): void {
    const heldBytes = this.#growTo(SLICE_BYTES);
    this.#growTo(heldBytes + extraBytes);
    Deno.truncateSync(this.#path, heldBytes);
  }

  /** Frees the space while `work` runs. */
  lend<T>(work: () => T): T {
    const heldBytes = this.#heldBytes();
    removeIfThere(this.#path);
    this.recount();
    try {
      return work();
    } finally {
      this.refill(heldBytes);
    }
  }

  /** Grows the reserve as far as the disk allows, before other programs use the space. */
  refill(wantedBytes = 0): void {
    try {
      this.#append(Math.max(wantedBytes, SLICE_BYTES));
    } catch {
      // `cover` refuses to let the store grow until the rest is there.
    }
  }

  #heldBytes(): number {
    return statIfThere(this.#path)?.size ?? 0;
  }

  /** Grows the reserve fully or not at all. Returns its size. */
  #growTo(wantedBytes: number): number {
    const heldBytes = this.#heldBytes();
    try {
      this.#append(wantedBytes);
      return Math.max(heldBytes, wantedBytes);
    } catch (error) {
      if (this.#heldBytes() > heldBytes) Deno.truncateSync(this.#path, heldBytes);
      const cause = isDiskFull(error) ? "the disk is full" : explain(error);
      const message = `Cannot use the store ${this.#storePath}: ${cause}`;
      throw new RaylineError({ code: "unavailable", message, hint: DISK_HINT });
    }
  }

  #append(wantedBytes: number): void {
    let heldBytes = this.#heldBytes();
    if (heldBytes >= wantedBytes) return;
    using file = Deno.openSync(this.#path, { create: true, append: true, mode: 0o600 });
    const chunk = new Uint8Array(CHUNK_BYTES);
    while (heldBytes < wantedBytes) {
      // A file system that compresses would set nothing aside for zeros.
      crypto.getRandomValues(chunk);
      heldBytes += file.writeSync(chunk.subarray(0, wantedBytes - heldBytes));
    }
  }
}
