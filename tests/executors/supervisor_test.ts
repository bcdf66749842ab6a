import { expect } from "expect";
import { MiB } from "../../core/base/limits.ts";
import { until } from "../support/until.ts";
import { bash, isGone, membersOf, openWorkshop, PATH } from "./workshop.ts";

const OK = { kind: "exited", code: 0 };

function parseEnv(listing) {
  return Object.fromEntries(
    listing.split("\0").filter(Boolean).map((line) => line.split(/=(.*)/s)),
  );
}

const PRINT_ENV = ["env", "-0"];

Deno.test("a step leads the reserved group, and its output and status come through", async () => {
  await using shop = await openWorkshop();
  const step = await shop.start(bash("echo $$; echo oops >&2; cat; exit 7"));

  expect(await step.ended).toEqual({ kind: "exited", code: 7 });
  expect(step.output).toEqual({ stdout: `${step.group}\n`, stderr: "oops\n" });
});

async function startWithOpenInput(shop, argv) {
  const { readable, writable } = new TextEncoderStream();
  return { ...await shop.start(argv, { stdin: readable }), input: writable.getWriter() };
}

Deno.test("a process can be written to while it runs, until its input is closed", async () => {
  await using shop = await openWorkshop();
  const step = await startWithOpenInput(shop, bash('while read -r; do echo "got $REPLY"; done'));

  await step.input.write("one\n");
  await step.printed("got one");
  await step.input.write("twö\n");
  await step.printed("got twö");
  await step.input.close();

  expect(await step.ended).toEqual(OK);
  expect(step.output.stdout).toBe("got one\ngot twö\n");
});

Deno.test("an open input holds up no end of its process, and its writer is told", async () => {
  await using shop = await openWorkshop();
  const exiting = await startWithOpenInput(shop, bash("exit 3"));
  const missing = await startWithOpenInput(shop, ["no-such-program"]);
  const deaf = await startWithOpenInput(shop, bash("echo ready; sleep 60"));
  await deaf.input.write("x".repeat(MiB));
  await deaf.printed("ready");

  expect(await exiting.ended).toEqual({ kind: "exited", code: 3 });
  expect((await missing.ended).kind).toBe("not_started");
  shop.stop();
  expect(await deaf.ended).toEqual({ kind: "stopped" });
  for (const { input } of [exiting, missing, deaf]) {
    await expect(input.write("late")).rejects.toThrow();
  }
});

Deno.test("an input whose writer fails is closed", async () => {
  await using shop = await openWorkshop();
  const step = await startWithOpenInput(shop, ["cat"]);

  await step.input.abort(new Error("gone"));

  expect(await step.ended).toEqual(OK);
});

Deno.test("the folder and the arguments arrive as data", async () => {
  await using shop = await openWorkshop();
  const cwd = shop.path("-it's $(touch ran) *\n");
  await Deno.mkdir(cwd);
  const words = ["", " a  b ", "$(touch ran)", "*", "\\", "üÿ\n\x01\x7f", "--", "a=b"];

  const { stdout } = await shop.run([...bash('printf "%s|" "$PWD" "$@"'), "x", ...words], { cwd });

  expect(stdout).toBe(`${[cwd, ...words].join("|")}|`);
});

Deno.test("a variable of any name reaches the step and steers nothing", async () => {
  await using shop = await openWorkshop();
  const shellNames = (await shop.run(bash("compgen -v"))).stdout.trim().split("\n");
  const names = [
    ...shellNames,
    ...["1st", "go", "REPLY", "_ray_path", "_ray_special", "_ray_exactly", "LC_ALL", "LANG"],
    ...["POSIXLY_CORRECT", "TMOUT", "CDPATH", "EXECIGNORE", "BASH_ENV", "OLDPWD"],
  ];
  const env = Object.fromEntries(names.map((name) => [name, `x[$(touch ran)] é\n${name}`]));

  const { end, stdout } = await shop.run(PRINT_ENV, { env });

  expect(end).toEqual(OK);
  expect(parseEnv(stdout)).toEqual(env);
  expect(shop.has("ran")).toBe(false);
});

Deno.test("the base environment reaches the step whole, and does not disturb the gate", async () => {
  let base;
  await using shop = await openWorkshop(async (dir) => {
    await Deno.writeTextFile(`${dir}/startup`, `touch "${dir}/ran"; exit 3`);
    return base = {
      LD_LIBRARY_PATH: dir,
      BASH_ENV: `${dir}/startup`,
      SHELLOPTS: "errexit:nounset:xtrace:allexport",
      "BASH_FUNC_read%%": "() { exit 4; }",
      "BASH_FUNC_kill%%": "() { :; }",
      LC_ALL: "xx_NOWHERE",
      TMOUT: "1",
      "odd.name": "kept",
      UNWANTED: "dropped",
    };
  });

  const { stdout, stderr } = await shop.run(PRINT_ENV, { env: { UNWANTED: undefined } });

  const { SHLVL: _level, _, ...seen } = parseEnv(stdout);
  expect(seen).toEqual({ ...base, UNWANTED: undefined, PATH, PWD: shop.dir });
  expect(stderr).toBe("");
  expect(shop.has("ran")).toBe(false);
});

Deno.test("a step inherits no shell option and no ignored signal from its gate", async () => {
  await using shop = await openWorkshop();
  const probe = bash("echo $- $SHELLOPTS; trap; sh -c 'kill -TERM $$'; echo $?");
  const options = { args: probe.slice(1), clearEnv: true, env: { PATH } };
  const direct = await new Deno.Command("bash", options).output();

  expect((await shop.run(probe)).stdout).toBe(new TextDecoder().decode(direct.stdout));
});

Deno.test("what cannot start says why", async () => {
  await using shop = await openWorkshop();
  const reasonOf = async (...args) => (await shop.run(...args)).end.reason;

  expect(await reasonOf(["true"], { cwd: shop.path("lost") })).toContain(shop.path("lost"));
  expect(await reasonOf(["no-such-program"])).toContain('"no-such-program"');
  expect(await reasonOf(["true"], { env: { BIG: "x".repeat(MiB) } })).toContain("BIG");
  expect(await reasonOf(["true"], { env: { RAW: "a\0b" } })).toContain("NUL");
  expect(await reasonOf([shop.path("no-program")])).toContain(shop.path("no-program"));
  expect((await shop.run(bash("exit 127"))).end).toEqual({ kind: "exited", code: 127 });
});

Deno.test("stdin takes 10 MB, which a step may also leave unread", async () => {
  await using shop = await openWorkshop();
  const stdin = "é".repeat(5_000_000);

  expect((await shop.run(["cat"], { stdin })).stdout === stdin).toBe(true);
  expect((await shop.run(["true"], { stdin })).end).toEqual(OK);
});

Deno.test("a character split between two writes arrives whole", async () => {
  await using shop = await openWorkshop();
  const step = await shop.start(
    bash("printf 'a\\342\\202'; until [ -e go ]; do sleep 0.01; done; printf '\\254'"),
  );
  await step.printed("a");
  await Deno.writeTextFile(shop.path("go"), "");
  await step.ended;

  expect(step.output.stdout).toBe("a€");
});

Deno.test("a released slot is the next one, and a spare that died is replaced", async () => {
  await using shop = await openWorkshop();
  const first = await shop.supervisor.reserve();
  first.release();
  const second = await shop.supervisor.reserve();
  expect(second.group).toBe(first.group);
  second.release();

  const [leader] = await membersOf(first.group);
  Deno.kill(leader.parent, "SIGKILL");
  await until(async () => {
    const slot = await shop.supervisor.reserve();
    slot.release();
    return slot.group !== first.group;
  });

  expect((await shop.run(["true"])).end).toEqual(OK);
  await until(() => isGone(first.group));
});

Deno.test("a step that ends by itself leaves its background children alone", async () => {
  await using shop = await openWorkshop();
  const step = await shop.start(bash("sleep 60 >/dev/null 2>&1 &"));
  await step.ended;
  await shop.supervisor.close();

  expect(await isGone(step.group)).toBe(false);
  Deno.kill(-step.group, "SIGKILL");
});

Deno.test("the debug file is private, made only for output, and never fails a step", async () => {
  await using shop = await openWorkshop();
  const debugFile = shop.path("debug/run/1.log");
  await shop.run(["true"], { debugFile });
  expect(shop.has("debug")).toBe(false);

  await shop.run(bash("printf 'raw\\377'"), { debugFile });
  expect([...await Deno.readFile(debugFile)]).toEqual([114, 97, 119, 255]);
  expect((await Deno.stat(debugFile)).mode & 0o777).toBe(0o600);
  expect((await Deno.stat(shop.path("debug"))).mode & 0o777).toBe(0o700);

  const blocked = await shop.run(["echo", "hi"], { debugFile: `${debugFile}/below` });
  expect(blocked).toMatchObject({ end: OK, stdout: "hi\n" });
});

Deno.test("of a flood, the debug file keeps the head and the tail", async () => {
  await using shop = await openWorkshop();
  const debugFile = shop.path("flood.log");
  const flood = "echo first; head -c 100000000 /dev/zero; seq 1 999999";
  await shop.run(bash(flood), { debugFile, onOutput() {} });

  const kept = await Deno.readTextFile(debugFile);
  const { stdout: numbers } = await shop.run(["seq", "1", "999999"]);
  expect(kept.length).toBe(64 * MiB);
  expect(kept.startsWith("first\n") && kept.endsWith(`\0${numbers}`)).toBe(true);
  expect(kept.includes("left out]")).toBe(true);
});
