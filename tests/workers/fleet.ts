import { createRemoteWorker } from "../../core/worker/remote/remote_worker.ts";
import { createFolder } from "../support/folder.ts";
import { freePort } from "../support/free_port.ts";
import { serveOnLoopback } from "../support/loopback.ts";
import { BASE_ENV } from "../support/ray.ts";
import { scriptedBackend } from "../support/scripted_backend.ts";
import { createWorld } from "../support/world.ts";
import { FIRST_COMMIT, sh } from "../workspaces/repository.ts";

/** A daemon in a repository with the workflow `flow`. Its workers are in this process, each in a clone. */
export async function createFleet(states, { manifest = "queue: far", ...options } = {}) {
  const files = Object.entries(states).map(([name, text]) => [`flow/${name}`, text]);
  const world = await createWorld(
    { "flow/workflow.yaml": manifest, ...Object.fromEntries(files) },
    { port: freePort(), ...options, env: { ...BASE_ENV, WHO: "daemon", ...options.env } },
  );
  sh(world.folder.dir, FIRST_COMMIT);
  const held = new AsyncDisposableStack();
  held.defer(world[Symbol.asyncDispose]);

  async function worker(name, { model, env, folder, ...more } = {}) {
    if (!folder) {
      folder = held.use(createFolder());
      sh(folder.dir, `git clone -q '${world.folder.dir}' . && rm -r flow`);
    }
    const backend = scriptedBackend(model);
    const logged = [];
    const made = held.use(
      await createRemoteWorker({
        urls: [more.url ?? world.url],
        queues: ["far"],
        concurrency: 4,
        workDir: folder.dir,
        rootDir: folder.dir,
        homeDir: folder.path(".raymond"),
        env: { ...BASE_ENV, WHO: name, ...env },
        backends: { claude: backend },
        confinementOf: () => Promise.resolve(),
        log: (line) => logged.push(line),
        ...more,
      }),
    );
    const ended = made.serve().catch((error) => error);
    return { ...made, folder, ended, logged, turns: backend.turns };
  }

  return Object.assign(world, {
    worker,
    sh: (script) => sh(world.folder.dir, script),
    [Symbol.asyncDispose]: () => held.disposeAsync(),
  });
}

/** A relay to the daemon, which a test can cut. It notes each request's body, and counts their bytes. */
export function linkTo(url, { losesFirstReplyTo } = {}) {
  let cutting = new AbortController();
  const server = serveOnLoopback(async (request) => {
    try {
      const [path, body] = [new URL(request.url).pathname, await request.text()];
      const { signal } = cutting;
      const response = await fetch(url + path, {
        method: "POST",
        headers: request.headers,
        body,
        signal,
      });
      const text = await response.text();
      const isLost = path.endsWith(losesFirstReplyTo) && !link.calls.includes(body);
      link.calls.push(body);
      link.bytes += body.length + text.length;
      if (!isLost) return new Response(text, { status: response.status });
    } catch {
      // It is cut.
    }
    return new Response(null, { status: 502 });
  });
  const link = {
    url: server.url,
    calls: [],
    bytes: 0,
    cut: () => cutting.abort(),
    mend: () => cutting = new AbortController(),
    [Symbol.dispose]() {
      cutting.abort();
      void server.shutdown();
    },
  };
  return link;
}
