import { expect } from "expect";
import { createProject, RAY } from "../support/ray.ts";
import { until } from "../support/until.ts";

const MAX_FILES = 200;

Deno.test("connections are refused before they take the file descriptors that a run needs", async () => {
  await using project = createProject({
    capped: `#!/bin/sh\nulimit -n ${MAX_FILES} && exec "$REAL" "$@"\n`,
    "flow/workflow.yaml": "",
    "flow/START.sh": "touch started; until [ -e go ]; do sleep 0.02; done; echo '<goto>MID</goto>'",
    "flow/MID.sh": "echo '<goto>END</goto>'",
    "flow/END.sh": "echo '<result>done</result>'",
  }, { REAL: RAY });
  const daemon = await project.serve(["--root", "."], { program: project.path("capped") });
  const run = await daemon.start("flow");
  await until(() => project.has("started"));

  const sockets = await Promise.all(
    Array.from(
      { length: MAX_FILES },
      () => Deno.connect({ hostname: "127.0.0.1", port: daemon.port }),
    ),
  );
  const reads = sockets.map((socket) => socket.read(new Uint8Array(1)).catch(() => null));
  await until(() => daemon.process.stderr.includes("Refusing connections"));
  expect(await Promise.race(reads)).toBe(null);
  project.write({ go: "" });
  await until(() => /succeeded|failed/.test(daemon.process.stderr));
  for (const socket of sockets) socket.close();

  await until(() => daemon.get("/healthz").catch(() => false));
  expect((await run.read()).result).toBe("done");
  expect(daemon.process.stderr.match(/Refusing connections, since 100 are open/g)).toHaveLength(1);
});
