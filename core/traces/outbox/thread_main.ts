// The program of the thread that `thread.ts` starts. The build bundles it on its own.

import { systemClock } from "../../base/clock.ts";
import { explain } from "../../base/errors.ts";
import { openStore, type Store } from "../../store/store.ts";
import { Pipeline } from "../pipeline.ts";
import { endLoan, StoreKeeper } from "../store_keeper.ts";
import { landSlice } from "./slice.ts";
import type { Order, Reply } from "./thread.ts";

const port = self as unknown as MessagePort;
let store: Store | undefined;

function carryOut(order: Order): Reply {
  try {
    store ??= openStore(order.storeFile, { readOnly: true });
    // Never kept between loans. Were the file replaced meanwhile, closing this connection would
    // drop the locks that the main thread's new one holds.
    using keeper = new StoreKeeper(order.traceFile, { isBorrower: true });
    const pipeline = new Pipeline(
      keeper,
      { store, clock: { ...systemClock, nowMs: () => order.nowMs } },
      order.options,
    );
    return { landed: landSlice(store, pipeline, order.slice) };
  } catch (error) {
    return { problem: explain(error) };
  } finally {
    endLoan(order.loan);
  }
}

port.onmessage = ({ data: order }: MessageEvent<Order | "stop">) => {
  if (order !== "stop") return port.postMessage(carryOut(order));
  store?.[Symbol.dispose]();
  port.postMessage({});
};
port.postMessage({});
