// The program of the thread that `connection.ts` starts. The build bundles it on its own, so only
// a project on PostgreSQL ever loads the library, the set-up and the migrations.

import { failureOf } from "./failures.ts";
import type { Channel, Loss, Reply, Request } from "./messages.ts";
import { Session } from "./session.ts";
import { setUp } from "./set_up.ts";

const parent = self as unknown as MessagePort;

parent.onmessage = ({ data: { id, port, signal } }: MessageEvent<Channel>) => {
  let session: Session | undefined;

  async function handle(request: Request): Promise<unknown> {
    if (request === "close") return await session?.close();
    if ("calls" in request) return await session!.run(request);
    session = await Session.connect(request.open);
    const opened = await setUp(session, request.open);
    session.lost.then((failure) => parent.postMessage({ id, failure } satisfies Loss));
    return opened;
  }

  port.onmessage = async ({ data: request }: MessageEvent<Request>) => {
    const reply: Reply<unknown> = await handle(request).then(
      (value) => ({ value }),
      (error) => ({ failure: failureOf(error, session?.name ?? "") }),
    );
    port.postMessage(reply);
    Atomics.store(signal, 0, 1);
    Atomics.notify(signal, 0);
    if (request === "close") port.close();
  };
};
