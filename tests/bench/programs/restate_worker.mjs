import { createServer } from "node:http2";
import { argv } from "node:process";
import { peerPackage } from "./peer_package.mjs";

const restate = peerPackage("@restatedev/restate-sdk");

// A plain service is as durable as a keyed workflow, and has less to keep.
const three = restate.service({
  name: "three",
  handlers: {
    async run(ctx, input) {
      const a = await ctx.run("a", () => input + 1);
      const b = await ctx.run("b", () => a + 1);
      return await ctx.run("c", () => b + 1);
    },
  },
});

const waiting = restate.service({
  name: "waiting",
  handlers: {
    async run(ctx, input) {
      console.log(`waits ${input}`);
      return await ctx.awakeable().promise.orTimeout(86_400_000);
    },
  },
  // By default a waiting run holds its connection for a minute before it is put away.
  options: { inactivityTimeout: 100 },
});

createServer(restate.createEndpointHandler({ services: [three, waiting] }))
  .listen(Number(argv[2]), "127.0.0.1", () => console.log("ready"));
