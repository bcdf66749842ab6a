// A run's blobs and saved conversations, as the store gives them to a worker.

import type { Store } from "../store/store.ts";
import { BLOB_SLICE_BYTES, type Blobs } from "../worker/blobs.ts";
import type { SavedConversations } from "../worker/conversations/snapshots.ts";
import { nextSeq } from "./journal.ts";

type Commit = (write: () => void) => Promise<void>;

export function blobsOf(store: Store, runId: string, commit: Commit): Blobs {
  const { blobs } = store;
  return {
    missing: (hashes) => Promise.resolve(hashes.filter((hash) => !blobs.has.get({ runId, hash }))),
    write: (bodies) =>
      commit(() => {
        const seq = nextSeq(store, runId);
        for (const [hash, body] of bodies) {
          blobs.add.run({ runId, hash, body });
          blobs.addRef.run({ runId, hash, seq });
        }
      }),
    read(hashes) {
      const bodies: Uint8Array[] = [];
      let bytes = 0;
      for (const hash of hashes) {
        const body = blobs.read.get({ runId, hash })?.body;
        if (!body) return Promise.reject(new Error(`Run "${runId}" has no blob ${hash}`));
        bodies.push(body);
        if ((bytes += body.length) >= BLOB_SLICE_BYTES) break;
      }
      return Promise.resolve(bodies);
    },
  };
}

export function savedConversations(
  store: Store,
  runId: string,
  commit: Commit,
): SavedConversations {
  const { conversations } = store;
  return {
    blobs: blobsOf(store, runId, commit),
    latest: (conversationId) =>
      Promise.resolve(conversations.latestSnapshot.get({ runId, conversationId })),
    save: (conversationId, snapshot) =>
      commit(() => {
        const seq = nextSeq(store, runId);
        conversations.addSnapshot.run({ runId, conversationId, seq, ...snapshot });
      }),
  };
}
