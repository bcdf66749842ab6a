// The release's examples, the blocks of its docs and its SDK, against today's build.

import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { BasicTracerProvider, BatchSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { expect } from "expect";
import { cpSync } from "node:fs";
import { Webhook } from "standardwebhooks";
import { parse } from "yaml";
import { createFolder } from "../support/folder.ts";
import { freePort } from "../support/free_port.ts";
import { httpClient } from "../support/http.ts";
import { createProject, inRepository, RAY } from "../support/ray.ts";
import { stepsClient } from "../support/steps.ts";
import { until } from "../support/until.ts";
import { inRelease, OLD } from "./release.ts";

const isInstalled = (name) =>
  new Deno.Command("bash", { args: ["-c", `type ${name}`] }).outputSync().success;

function blocksOf(page, language) {
  const blocks = Deno.readTextFileSync(inRelease(page))
    .matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, "gms"));
  return Array.from(blocks, ([, text]) => text);
}

function createProjectWithExamples(files) {
  const project = createProject(files);
  cpSync(inRelease("examples"), project.path("examples"), { recursive: true });
  return Object.assign(project, {
    async succeed(program, ...args) {
      const { code, stdout, stderr } = await project.spawn(args, { program }).ended;
      expect(code === 0 || `${args}: ${stdout}${stderr}`).toBe(true);
      return stdout;
    },
    bash: (script) => project.succeed("bash", "-ec", `ray() { "$0" "$@"; }\n${script}`, RAY),
  });
}

Deno.test("its workflows lint, pass their tests and run", async () => {
  await using project = createProjectWithExamples({
    "readme.yaml": blocksOf("README.md", "yaml")[0],
    "release.yaml": blocksOf("docs/state-workflows.md", "yaml")[0],
  });
  await project.bash(`git add -A; git commit -qm First; ray test examples
    for flow in *.yaml examples/*/workflow.yaml; do ray lint "\${flow%/workflow.yaml}"; done`);
  const [start, resume] = blocksOf("docs/command-line.md", "sh")[0].split("\n");
  await project.bash(`${start} || [ $? = 2 ]\n${resume}`);
});

Deno.test("its config, commands and programs work with the daemon", async () => {
  await using project = createProjectWithExamples({
    ".raymond/config.toml": ["operating", "records"]
      .map((page) => blocksOf(`docs/${page}.md`, "toml")[0]).join("\n"),
    "prices.json": blocksOf("docs/traces.md", "json")[0],
  });
  const daemon = await project.serve(["--root", "examples", "--price-book", "prices.json"]);
  expect(daemon.process.stderr).not.toMatch(/warn/i);
  const here = (text) => text.replace(/(http:\/\/)?localhost:8080/g, daemon.url);

  const [read, ingest] = blocksOf("docs/traces.md", "sh");
  const [audit, erase] = blocksOf("docs/records.md", "sh");
  for (const block of [...blocksOf("docs/step-workflows.md", "sh"), ingest, read, audit, erase]) {
    const script = here(block).replaceAll("curl ", "curl -sS --fail-with-body ");
    const printed = await project.bash(`TRACE_ID=0af7651916cd43dd8448eb211c80319c\n${script}`);
    expect(printed).not.toContain('"error":');
  }
  expect((await stepsClient(daemon).lease()).input).toEqual({ by: "ops" });

  const grants = blocksOf("docs/sdk.md", "sh")[0].match(/--allow-\w+/g);
  for (const sdk of [inRelease("dist/sdk.js"), inRepository("dist/sdk.js")]) {
    const run = (name) => project.succeed(Deno.execPath(), "run", ...grants, name, "--approve");
    const adapt = (text) =>
      here(text).replace(/"(rayline|.\/dist\/sdk.js|..\/..\/sdk\/mod.ts)"/, JSON.stringify(sdk));
    const example = (name) => adapt(project.read(`examples/support-ticket/${name}`));
    project.write({
      "readme.ts": adapt(blocksOf("README.md", "ts")[0]),
      "greet.ts": adapt(blocksOf("docs/sdk.md", "ts")[0]),
      "main.ts": example("main.ts"),
      "support_ticket.ts": example("support_ticket.ts"),
    });
    expect(await run("readme.ts")).toBe("Hello, world\n");
    expect(await run("greet.ts")).toBe("HELLO, ADA\n");
    expect(await run("main.ts")).toContain("run_ended");
  }
});

Deno.test("its first project, smoke job and test files work", async () => {
  await using fresh = createProjectWithExamples({});
  const install = blocksOf("docs/install.md", "sh");
  await fresh.bash(`rm -r examples\n${install.at(-1)}`);
  expect(Deno.readTextFileSync(inRepository("cli/launcher/flags.sh")))
    .toContain(/^--allow-read.*/m.exec(Deno.readTextFileSync(inRelease("docs/install.md")))[0]);

  const [whole, job, turns] = blocksOf("docs/testing-workflows.md", "yaml");
  await using project = createProjectWithExamples({});
  await project.succeed(OLD.program, "init");
  project.write({
    "examples/fix-until-green/tests/shortened.yaml": whole,
    "deploy.yaml": `states:
      START: { sh: "echo '<goto>DEPLOY</goto>'" }
      DEPLOY: { sh: "echo '<goto>ANNOUNCE</goto>'", retry: { max_attempts: 2 } }
      ANNOUNCE: { sh: "echo '<goto>REVIEW</goto>'" }
      REVIEW:
        sh: echo '<ask next="DONE" timeout="1d" timeout_next="REVIEW" upload_slots="draft">Well?</ask>'
      DONE: { sh: 'echo "<result>$RAYMOND_INPUT</result>"' }`,
    "deploy.test.yaml": `${turns}expect: { result: see the file }`,
    "files/draft.pdf": "%PDF-1.7",
  });
  const steps = parse(job).jobs.workflows.steps.flatMap(({ run }) => run ?? []);
  await project.bash(`RAY_URL=file://$0\n${steps.join("\n")}`);
  expect(project.read("junit.xml")).toMatch(/deploy/);
  expect(project.read("junit.xml")).toMatch(/shortened/);
});

const REVIEW = {
  "workflows/review/workflow.yaml": "",
  "workflows/review/START.sh": `echo '<ask next="END" upload_slots="corrected.txt">Well?</ask>'`,
  "workflows/review/END.sh":
    `echo "<result>$RAYMOND_INPUT $(wc -c < "$RAYMOND_TASK_FOLDER"/asks/*/corrected.txt)</result>"`,
  "mine.txt": "x".repeat(2_000_000),
};

Deno.test("its ask, backup, restore and prune work", async () => {
  await using project = createProjectWithExamples({
    ...REVIEW,
    "workflows/release/workflow.yaml": "",
    "workflows/release/START.sh": `echo '${blocksOf("docs/state-workflows.md", "html")[0]}'`,
    ...Object.fromEntries(["SHIP", "FIX", "NAG"].map((name) => [
      `workflows/release/${name}.sh`,
      `echo '<result>${name}</result>'`,
    ])),
  });
  using elsewhere = createFolder();
  const daemon = await project.serve(["--root", "workflows"]);
  const { id } = await daemon.start("release");
  await daemon.run(id).nextAsk();

  await using checkout = createProjectWithExamples({});
  cpSync(project.path("workflows"), checkout.path("workflows"), { recursive: true });
  const [, , prune, backup] = blocksOf("docs/records.md", "sh");
  await project.bash(
    backup.replaceAll("/backups", `"${elsewhere.dir}"`).replace(
      "/srv/new-checkout",
      `"${checkout.dir}"`,
    )
      .replace(/^ray serve.*/m, ""),
  );
  const restored = await checkout.serve(["--root", "workflows"]);
  await (await restored.run(id).nextAsk()).answer("approve");
  expect((await restored.run(id).ended()).result).toBe("SHIP");
  await restored.process.kill("SIGTERM");
  expect(await checkout.bash(prune)).toContain("Deleted 0 of the daemon's runs");
});

Deno.test("its keys, notifications and OpenTelemetry settings work", async () => {
  const [key, admin, ingest] = ["a", "b", "c"].map((digit) => digit.repeat(64));
  const secret = `whsec_${btoa("d".repeat(24))}`;
  let notified;
  await using hook = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (sent) => {
    notified = [await sent.text(), Object.fromEntries(sent.headers)];
    return new Response();
  });
  await using project = createProjectWithExamples({
    ...REVIEW,
    ".raymond/keys.toml": blocksOf("docs/operating.md", "toml")[1].replace("whsec_...", secret)
      .replace("https://hooks.example.com/...", `http://127.0.0.1:${hook.addr.port}`) +
      blocksOf("docs/security.md", "toml")[0].replace("PASTE ONE HERE", key),
  });
  const daemon = await project.serve(["--root", "workflows", "--ingest-key", ingest], {
    env: { RAY_ADMIN_KEY: admin },
    headers: { authorization: `Bearer ${admin}` },
  });
  const limited = httpClient(() => daemon.url, { "x-mcpd-key": key });
  expect((await limited.get("/v1/api/runs")).status).toBe(200);
  expect((await limited.get("/v1/api/runs?project=default")).status).toBe(403);

  await daemon.start("review");
  const message = new Webhook(secret).verify(...await until(() => notified));
  expect(message).toMatchObject({ type: "ask.opened", text: expect.stringContaining("Well?") });
  expect(Object.keys(message)).toEqual(expect.arrayContaining(["timestamp", "url", "data"]));

  const settings = blocksOf("docs/traces.md", "sh")[2].replace("http://localhost:8080", daemon.url);
  const exported = await project.bash(`KEY=${ingest}\n${settings}\nenv`);
  const variables = [...exported.matchAll(/^(OTEL_\w+)=(.*)/gm)];
  for (const [, name, value] of variables) Deno.env.set(name, value);
  const spanProcessors = [new BatchSpanProcessor(new OTLPTraceExporter())];
  for (const [, name] of variables) Deno.env.delete(name);
  const provider = new BasicTracerProvider({ spanProcessors });
  provider.getTracer("app").startSpan("from-outside").end();
  await provider.shutdown();
  expect((await daemon.get("/v1/api/traces?name=from-outside")).body.traces).toHaveLength(1);
});

/** Starts the unit's command, and takes the key that it makes. */
async function startService(project) {
  const [unit] = blocksOf("docs/operating.md", "ini");
  const [, , ...args] = /^ExecStart=(.*)/m.exec(unit)[1].split(" ");
  const daemon = await project.serve(args);
  const [, key] = /^key = "(.*?)"/m.exec(project.read(".raymond/keys.toml"));
  const api = httpClient(() => daemon.url, { authorization: `Bearer ${key}` });
  return { ...daemon, ...api, key, signal: /^KillSignal=(.*)/m.exec(unit)[1] };
}

Deno.test("its systemd unit makes a key, logs JSON, and lets a step finish", async () => {
  await using project = createProjectWithExamples({
    "workflows/slow/workflow.yaml": "",
    "workflows/slow/START.sh":
      "echo >> began; until [ -e go ]; do sleep 0.02; done; echo '<result>done</result>'",
  });
  const service = await startService(project);
  const { id } = await service.start("slow");
  await until(() => project.has("began"));
  const stopping = service.process.kill(service.signal);
  await until(() => /drain|stopping/i.test(service.process.stderr));
  project.write({ go: "" });
  const { code, stderr } = await stopping;
  expect(code).toBe(0);
  stderr.trim().split("\n").forEach((line) => JSON.parse(line));
  expect((await (await startService(project)).run(id).ended()).result).toBe("done");
  expect(project.read("began")).toBe("\n");
});

Deno.test({
  name: "its nginx server passes on keys, a stream and an upload",
  ignore: !isInstalled("nginx"),
  async fn() {
    await using project = createProjectWithExamples(REVIEW);
    const service = await startService(project);
    const port = freePort();
    const server = blocksOf("docs/operating.md", "nginx")[0].replace("443", `127.0.0.1:${port}`)
      .replaceAll("/etc/ssl/", "").replace("8080", service.port);
    const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
      .map((name) => `${name}_temp_path temp;`).join(" ");
    project.write({
      "nginx.conf": `daemon off; master_process off; pid nginx.pid; events {}
        http { access_log off; ${temporary} ${server} }`,
    });
    await project.bash(`openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \\
      -subj /CN=ray.example.com -keyout ray.key -out ray.pem`);
    project.spawn(["-p", project.dir, "-c", "nginx.conf", "-e", "stderr"], { program: "nginx" });
    await until(() => project.has("nginx.pid"));

    const origin = `https://ray.example.com:${port}`;
    const curl = `curl -sS --noproxy '*' --cacert ray.pem --resolve ${
      new URL(origin).host
    }:127.0.0.1 -H 'Origin: ${origin}'`;
    expect(await project.bash(`${curl} -o /dev/null -w '%{http_code}' ${origin}/runs`)).toBe("401");
    const withKey = `${curl} --fail-with-body -H 'x-mcpd-key: ${service.key}'`;
    const run = await service.start("review");
    const { ask_id: askId } = await run.nextAsk();
    const script = `exec ${withKey} -N ${origin}/runs/${run.id}/output`;
    const stream = project.spawn(["-c", script], { program: "bash" });
    await until(() => stream.stdout.includes(askId));
    const upload = blocksOf("docs/http-api.md", "sh")[0];
    await project.bash(
      `RUN=${run.id} ASK=${askId}\n${
        upload.replace("curl localhost:8080", `${withKey} ${origin}`)
      }`,
    );
    expect((await run.ended()).result).toBe("See my copy 2000000");
  },
});
