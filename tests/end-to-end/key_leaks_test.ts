import { expect } from "expect";
import { sha256 } from "../../core/base/ids.ts";
import { zipOf } from "../states/scopes/workshop.ts";
import { serveOnLoopback } from "../support/loopback.ts";
import { cachedNode } from "../support/npm_cache.ts";
import { createProject, inRepository, RAY } from "../support/ray.ts";
import { until } from "../support/until.ts";

const AUTH = { authorization: "Bearer secret" };

/** Notes the URL of each request, and gives each the same body. */
function listener(body = "{}") {
  const urls = [];
  const server = serveOnLoopback(({ url }) => {
    urls.push(url);
    return new Response(body);
  });
  const { port } = server.addr;
  const env = { HTTP_PROXY: server.url, http_proxy: server.url, NODE_USE_ENV_PROXY: "1" };
  return { urls, port, env, [Symbol.asyncDispose]: () => server.shutdown() };
}

Deno.test("ray runs, the log's curl and the SDK reach loopback past a proxy", async () => {
  await using proxy = listener();
  await using project = createProject({
    "flow/workflow.yaml": "",
    "flow/START.sh": `echo '<ask next="END">Go?</ask>'`,
    "flow/END.sh": "echo '<result>done</result>'",
    "client.mjs": `
      import { Rayline } from "${inRepository("dist/sdk.js")}";
      const ray = new Rayline({ endpoint: process.argv[2], apiKey: "secret" });
      console.log((await ray.request("GET", "/v1/api/session")).version !== undefined);
      for await (const { event } of ray.stream("/v1/api/changes")) {
        console.log(event);
        break;
      }`,
  }, { ...proxy.env, RAY_ADMIN_KEY: "secret", RAY_KEY: "secret" });
  const daemon = await project.serve(["--root", "."], { headers: AUTH });

  const started = project.ray("runs", "start", "flow", "--wait", "--on-ask=wait");
  const [, curl] = await until(() => /To answer: (curl .*)/.exec(daemon.process.stderr));
  expect((await project.spawn(["-c", curl], { program: "bash" }).ended).stdout).toContain(
    "resumed",
  );
  expect((await started).stdout).toBe("done\n");

  const runtimes = [[await cachedNode()], [Deno.execPath(), "run", "-N", "--no-config"]];
  for (const [program, ...args] of runtimes) {
    const client = project.spawn([...args, "client.mjs", daemon.url], { program });
    expect((await client.ended).stdout).toMatch(/true.*\nruns\n$/);
  }
  expect(proxy.urls).toEqual([]);

  await project.ray("runs", "list", "--url", "http://ray.invalid");
  expect(proxy.urls).toEqual([expect.stringContaining("http://ray.invalid/")]);
});

Deno.test("notifications, spans and downloads use the proxy only off this machine", async () => {
  const zip = zipOf({ "START.sh": 'echo "<result>${NO_PROXY-unset}</result>"' });
  await using proxy = listener(zip);
  await using local = listener(zip);
  await using project = createProject({
    "flow/workflow.yaml": "",
    "flow/START.sh": `echo '<ask next="START">Go?</ask>'`,
  }, { ...proxy.env, RAY_NOTIFY_URL: `http://localhost:${local.port}/hook` });
  const collector = `http://127.0.0.1:${local.port}/v1/traces`;
  const daemon = await project.serve(["--root", ".", "--forward-endpoint", collector]);
  await daemon.start("flow");
  const isAnySentTo = (path) => [...local.urls, ...proxy.urls].some((url) => url.endsWith(path));
  await until(() => isAnySentTo("/hook") && isAnySentTo("/v1/traces"));

  const name = `flow-${sha256(zip)}.zip`;
  expect((await project.ray(`http://localhost:${local.port}/${name}`)).stdout).toBe("unset\n");
  expect(proxy.urls).toEqual([]);

  await using other = createProject({}, proxy.env);
  expect((await other.ray(`http://zips.invalid/${name}`)).stdout).toBe("unset\n");
  expect(proxy.urls).toEqual([`http://zips.invalid/${name}`]);
});

Deno.test("inside a step, ray uses only a key that the workflow gives it", async () => {
  const script = `echo "<result>$('${RAY}' runs list 2>&1 >/dev/null && echo in)</result>"`;
  await using project = createProject({
    ".raymond/keys.toml": '[[key]]\nkey = "secret"\nscopes = ["admin"]\n',
    "bare/workflow.yaml": "",
    "bare/START.sh": script,
    "given/workflow.yaml": "environment: { RAY_KEY: '${FOR_STEPS}' }",
    "given/START.sh": script,
  }, { RAY_KEY: "secret", RAY_ADMIN_KEY: "secret", FOR_STEPS: "secret" });
  const daemon = await project.serve(["--root", "."], { headers: AUTH });
  const resultOf = async (id) => (await (await daemon.start(id)).ended()).result;

  const [bare, given, byHand] = await Promise.all([
    resultOf("bare"),
    resultOf("given"),
    project.ray("bare"),
  ]);
  expect(bare).toContain("looks for none inside a step");
  expect(byHand.stdout).toContain("looks for none inside a step");
  expect(given).toBe("in");
});
