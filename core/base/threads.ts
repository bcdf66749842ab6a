// Starts the threads whose programs the build has packed into ours.
//
// The executable may not load a module from outside the project. It may load a blob, but each blob
// has a new URL, so Deno would parse it at every start and add it to its cache on disk for good.
// So the only module is the loader below, which gets the program as its first message.

import { unpackJson } from "./packed_json.ts";

const LOADER = 'data:text/javascript,onmessage = ({ data }) => Function("require", data)' +
  "(process.getBuiltinModule)";

/** `packed` is a CommonJS program. It must set `onmessage` as it starts. */
export function startPackedThread(packed: string): Worker {
  const thread = new Worker(LOADER, { type: "module" });
  thread.postMessage(unpackJson<string>(packed));
  return thread;
}
