import { expect } from "expect";
import { runScript } from "../../core/worker/script.ts";
import { KiB, MAX_PAYLOAD_BYTES } from "../../core/base/limits.ts";
import { openWorkshop } from "./workshop.ts";

async function run(shop, body, { path, ...step } = {}) {
  const scratchDir = shop.path("scratch");
  await Deno.mkdir(scratchDir, { recursive: true });
  const result = await runScript(await shop.supervisor.reserve(), { name: "A.sh", body, path }, {
    ...shop.context,
    scratchDir,
    onOutput() {},
    ...step,
  });
  expect([...Deno.readDirSync(scratchDir)]).toEqual([]);
  return result;
}

Deno.test("the input is in a variable and in a file, and an outer run's does not leak", async () => {
  await using shop = await openWorkshop(() => ({ RAYMOND_INPUT: "outer", CLAUDECODE: "1" }));
  const body = 'printf "%s|" "${RAYMOND_INPUT-absent}$CLAUDECODE"; cat "$RAY_INPUT_FILE" -';

  expect((await run(shop, body, { input: "a\n'b'\n" })).stdoutTail).toBe("a\n'b'\n|a\n'b'\n");
  expect((await run(shop, body, { input: "" })).stdoutTail).toBe("|");
  expect((await run(shop, body)).stdoutTail).toBe("absent|");
});

Deno.test("an input that no variable can hold needs a script that reads the file", async () => {
  await using shop = await openWorkshop();
  const largest = "x".repeat(128 * KiB - "RAYMOND_INPUT=".length - 1);
  const fitting = await run(shop, "echo ${#RAYMOND_INPUT}", { input: largest });
  expect(Number(fitting.stdoutTail)).toBe(largest.length);

  for (const input of [`${largest}x`, "a\0b"]) {
    const refused = await run(shop, "echo hi", { input });
    expect(refused.end.kind).toBe("not_started");
    expect(refused.end.reason).toContain("RAY_INPUT_FILE");

    const read = await run(shop, 'echo $RAYMOND_INPUT; wc -c <"$RAY_INPUT_FILE"', { input });
    expect(Number(read.stdoutTail)).toBe(input.length);
  }
});

Deno.test("RAY_OUTPUT comes back verbatim, if the script made it", async () => {
  await using shop = await openWorkshop();
  const dataOf = async (body) => (await run(shop, body)).data;

  expect(await dataOf("printf '\uFEFF <goto>é\\r\\n' >\"$RAY_OUTPUT\"")).toBe("\uFEFF <goto>é\r\n");
  expect(await dataOf(': >"$RAY_OUTPUT"')).toBe("");
  expect(await dataOf("true")).toBeUndefined();
});

Deno.test("a RAY_OUTPUT that is too large or no plain file is a problem", async () => {
  await using shop = await openWorkshop();
  const problemOf = async (command) => (await run(shop, `${command} "$RAY_OUTPUT"`)).problem;

  expect(await problemOf(`head -c ${MAX_PAYLOAD_BYTES + 1} /dev/zero >`)).toContain("16 MiB");
  for (const command of ["mkdir", "mkfifo", 'ln -s "$0"']) {
    expect(await problemOf(command)).toContain("not a regular file");
  }
});

Deno.test("of long output, the end is kept", async () => {
  await using shop = await openWorkshop();
  const result = await run(shop, "printf '€%.0s' {1..50000}; seq 1 99999 >&2; exit 2");

  expect(result).toMatchObject({ end: { kind: "exited", code: 2 }, truncated: true });
  expect(result.stdoutTail).toBe("€".repeat(Math.floor(64 * KiB / 3)));
  expect(result.stderrTail).toMatch(/\n99999\n$/);
  expect((await run(shop, "echo short")).truncated).toBe(false);
});

Deno.test("the pinned text behaves alike whatever became of its file", async () => {
  await using shop = await openWorkshop();
  const path = shop.path("it's A.sh");
  await Deno.writeTextFile(shop.path("helper.sh"), 'echo "helper ${BASH_SOURCE[0]##*/}"');
  const body = [
    "#!/usr/bin/env python",
    "set -u",
    'echo "$0|${BASH_SOURCE[0]}|$#|$LINENO"',
    'source "$(dirname "${BASH_SOURCE[0]}")/helper.sh"',
    'where() { echo "function ${BASH_SOURCE[0]}"; }; where',
    "env | grep BASH_SOURCE",
    "no-such-command",
    `# ${"padding ".repeat(100_000)}`,
    "exit 3",
  ].join("\n");
  await Deno.writeTextFile(path, body);
  const original = await run(shop, body, { path });
  expect(original.stdoutTail).toBe(`${path}|${path}|0|3\nhelper helper.sh\nfunction ${path}\n`);
  expect(original.stderrTail).toContain(`${path}: line 7:`);

  for (const onDisk of [body.replace("3", "4"), body.replaceAll("\n", "\r\n"), `\uFEFF${body}`]) {
    await Deno.writeTextFile(path, onDisk);
    expect(await run(shop, body, { path })).toEqual(original);
  }
  await Deno.remove(path);
  expect(await run(shop, body, { path })).toEqual(original);
});

Deno.test("a script whose files cannot be written does not start", async () => {
  await using shop = await openWorkshop();
  const { end } = await run(shop, "true", { scratchDir: shop.path("lost") });

  expect(end.kind).toBe("not_started");
});
