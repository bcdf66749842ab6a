import { expect } from "expect";
import { createFolder } from "../../support/folder.ts";
import { isAlive } from "../../support/until.ts";
import { tryTest, verdict } from "./trial.ts";

const ECHO = 'echo "<result>$RAYMOND_INPUT</result>"';

const REVIEWED = {
  "flow/START.md":
    "---\nallowed_transitions: [{ tag: goto, target: ASK }, { tag: result }]\n---\n" +
    "Draft {{input}}",
  "flow/ASK.sh": `echo '<ask next="DONE" timeout="30d" timeout_next="NAG">Ship it?</ask>'`,
  "flow/NAG.sh": "echo '<goto>ASK</goto>'",
  "flow/DONE.sh": ECHO,
  "flow/README.md": "Not a state.",
};

Deno.test("replies, reminders, retries, timeouts and answers are played in turn", async () => {
  using folder = createFolder(REVIEWED);
  const report = await tryTest(
    folder,
    `input: a note
replies:
  START:
    - { error: overloaded }
    - { error: overloaded }
    - { text: no tag here, prompt_contains: Draft a note }
    - <goto>ASK</goto>
asks:
  ASK: [{ timeout: true }, { timeout: true }, 007]
expect:
  states: [START, ASK, NAG, ASK, NAG, ASK, DONE]
  result: 007`,
  );
  expect(report).toMatchObject({ failure: undefined, unreached: [] });
  expect([...Deno.readDirSync(folder.path(".raymond/testing"))]).toEqual([]);
});

Deno.test("an input that is a mapping or a list is JSON, and a lone value is as written", async () => {
  using folder = createFolder({ "flow/START.sh": ECHO });
  const inputs = {
    "{ title: Slugs, n: 7 }": '{"title":"Slugs","n":7}',
    "[a]": '["a"]',
    "007": "007",
  };
  for (const [input, result] of Object.entries(inputs)) {
    const report = await tryTest(folder, `input: ${input}\nexpect: { result: '${result}' }`);
    expect(report.failure).toBeUndefined();
  }
});

Deno.test("a typed reply is checked against its schema, as a model's is", async () => {
  using folder = createFolder({
    "flow/START.md": "---\nbackend: pi\noutput: { required: [count] }\n---\nCount.",
  });
  const report = await tryTest(
    folder,
    `replies:
  START:
    - output: { total: 2 }
    - { output: { count: 2 }, prompt_contains: output.count is required }
expect: { result: '{"count":2}' }`,
  );
  expect(report.failure).toBeUndefined();
});

Deno.test("the first difference is reported with its line", async () => {
  using folder = createFolder(REVIEWED);
  const ends = "replies: { START: <result>short</result> }\n";
  const asks = "replies: { START: <goto>ASK</goto> }\n";
  const differences = [
    [
      `${asks}expect:\n  states:\n  - START\n  - DONE`,
      "it.yaml:5: state 2 of main: expected DONE, got ASK",
    ],
    [`${asks}expect: { states: [START] }`, "expected no more, got ASK"],
    [`${ends}expect: { states: [START, ASK] }`, "expected ASK, but it went no further"],
    [`${ends}expect: { states: { main_x1: [] } }`, "no agent main_x1. The agents were main"],
    [`${ends}expect: { result: long }`, 'it.yaml:2: expected the result "long", got "short"'],
    [`${ends}expect: { result_contains: long }`, 'to contain "long", got "short"'],
    [`${ends}expect: { failure: boom }`, 'expected the run to fail, but it gave "short"'],
    [`${ends}expect: { check: echo why >&2; false; true }`, "check failed with exit code 1: why"],
    [`${ends}asks: { ASK: yes }\nexpect: { result: short }`, "turn 1 of ASK under asks never came"],
    ["expect: { failure: '' }", "START needs a reply, and the test gives none"],
    [
      "replies: { START: [no tag] }\nexpect: { result: x }",
      "for turn 2, and the test gives only 1",
    ],
    ["replies: { START: no tag }\nexpect: { result: x }", "to complete, but it failed: START.md"],
    ["replies: { START: no tag }\nexpect: { failure: boom }", 'the failure to contain "boom"'],
    ["replies: { START: { prompt_contains: x } }\nexpect: { result: x }", "the prompt to contain"],
    [`${asks}expect: { result: x }`, 'ASK asks "Ship it?" and needs an answer'],
    ["setup: exit 3\nexpect: { result: x }", "it.yaml:1: setup failed with exit code 3"],
  ];
  for (const [text, difference] of differences) {
    expect(await verdict(folder, text)).toContain(difference);
  }
  expect((await tryTest(folder, `${ends}expect: { result: short }`)).unreached)
    .toEqual(["ASK", "DONE", "NAG"]);
});

Deno.test("a stand-in replaces its script, which never runs, not even past the last one", async () => {
  using folder = createFolder({ "flow/DONE.sh": ECHO });
  folder.write({ "flow/START.sh": `#!/bin/bash\ntouch '${folder.path("deployed")}'` });
  const standIn = (entries, expected) =>
    verdict(folder, `scripts: { START: ${entries} }\nexpect: { ${expected} }`);
  const data = `{ stdout: <goto>DONE</goto>, output: "it's $HOME" }`;
  expect(await standIn(`[<goto>START</goto>, ${data}]`, `result: "it's $HOME"`)).toBe("passed");
  expect(await standIn("{ exit: 7, stderr: full }", 'failure: "code 7: full"')).toBe("passed");
  expect(await standIn("[<goto>START</goto>]", "result: x")).toContain(
    "needs a stand-in for turn 2",
  );
  expect(folder.has("deployed")).toBe(false);
});

Deno.test("a test can name one agent's turn, and a state of another workflow", async () => {
  using folder = createFolder({
    "flow/START.sh": `echo '<fork>JOB</fork><fork>JOB</fork><goto>CALL</goto>'`,
    "flow/JOB.sh": `cat "$(dirname "$0")/tag"`,
    "flow/tag": "<result>real</result>",
    "flow/CALL.sh": `echo '<call-workflow return="DONE">../other.yaml</call-workflow>'`,
    "flow/DONE.sh": ECHO,
    "other.yaml": "backend: pi\nstates:\n  START: { sh: exit 1 }\n  SAY: { prompt: Speak }",
  });
  expect(
    await verdict(
      folder,
      `scripts:
  JOB@main_job2: <goto>DONE</goto>
  ../other.yaml/START: <goto>SAY</goto>
replies:
  ../other.yaml/SAY: <result>spoken</result>
expect:
  states:
    main: [START, CALL, ../other.yaml/START, ../other.yaml/SAY, DONE]
    main_job1: [JOB]
    main_job2: [JOB, DONE]
  result: spoken`,
    ),
  ).toBe("passed");
});

Deno.test("uploads land in the ask's folder, and must fit its slots", async () => {
  using folder = createFolder({
    "flow/START.sh": `echo '<ask next="READ" upload_slots="draft:text/plain">Send it</ask>'`,
    "flow/READ.sh":
      'echo "<result>$(cat "$RAYMOND_TASK_FOLDER/asks/$RAYMOND_ASK_ID/draft")</result>"',
    "flow/tests/files/one.txt": "the draft",
    "flow/tests/files/two.pdf": "%PDF-1.7",
  });
  const answer = (entry) =>
    verdict(folder, `asks: { START: ${entry} }\nexpect: { result: the draft }`);
  expect(await answer("{ files: { draft: files/one.txt } }")).toBe("passed");
  expect(await answer("{ files: files/one.txt }")).toContain("none of the slots: draft");
  expect(await answer("{ files: { draft: files/two.pdf } }")).toContain("must be text/plain");
  expect(await answer("no file")).toContain('"draft" is missing. Give files as SLOT: PATH');
  expect(await answer("{ timeout: true }")).toContain("would wait for ever");
});

Deno.test("the clock does not jump under a running script", async () => {
  using folder = createFolder({
    "flow/START.sh": `echo '<fork next="ASK">SLOW</fork>'`,
    "flow/SLOW.sh": "sleep 0.2; touch finished; echo '<result></result>'",
    "flow/ASK.sh": `echo '<ask next="DONE" timeout="9d" timeout_next="DONE">Well?</ask>'`,
    "flow/DONE.sh": 'echo "<result>$(ls)</result>"',
  });
  expect(await verdict(folder, "asks: { ASK: { timeout: true } }\nexpect: { result: finished }"))
    .toBe("passed");
});

Deno.test("a script that never ends is killed at the test's time limit", async () => {
  using folder = createFolder();
  folder.write({ "flow/START.sh": `echo $$ >'${folder.path("pid")}'; sleep 600` });
  expect(await verdict(folder, "time_limit: 1s\nexpect: { failure: '' }"))
    .toContain("had not ended after 1 s");
  expect(folder.lines("pid").some((pid) => isAlive(Number(pid)))).toBe(false);
});

Deno.test("a test works in an empty folder of its own unless it names one", async () => {
  using folder = createFolder({
    "flow/START.sh": 'echo "<result>$WORD:$(ls -A)</result>"; touch made',
    "here/old": "",
  });
  expect(await verdict(folder, "environment: { WORD: 1.0 }\nexpect: { result: '1.0:' }"))
    .toBe("passed");
  expect(await verdict(folder, "working_directory: ../../here\nexpect: { result: ':old' }"))
    .toBe("passed");
  expect(folder.has("here/made")).toBe(true);
});

Deno.test("a test can cancel its run at a state, and fails on a clean-up that fails", async () => {
  using folder = createFolder({
    "flow/workflow.yaml": "finally: CLEAN",
    "flow/START.sh": "touch lock; echo '<goto>WORK</goto>'",
    "flow/WORK.md": "Work",
    "flow/CLEAN.sh": 'echo $RAYMOND_INPUT > ending; rm lock && echo "<result></result>"',
  });
  const cancelled = `cancel_at: WORK
expect:
  states: { main: [START, WORK], finally: [CLEAN] }
  failure: cancelled
  check: grep -qx cancelled ending && test ! -e lock`;
  expect(await verdict(folder, cancelled)).toBe("passed");

  const loses = "replies: { WORK: { run: rm lock, text: <result>ok</result> } }\n";
  expect(await verdict(folder, `${loses}expect: { result: ok }`)).toContain("the clean-up failed");
  expect(await verdict(folder, `${loses}expect: { cleanup_failure: exit code 1 }`)).toBe("passed");
  const works = "replies: { WORK: <result>ok</result> }\n";
  expect(await verdict(folder, `${works}expect: { cleanup_failure: rm }`))
    .toContain("expected the clean-up to fail");
  expect(await verdict(folder, `${works}start: WORK\ncancel_at: START\nexpect: { result: ok }`))
    .toContain("never came to START.sh");
});

Deno.test("a test plays a permission request, its answer and a person's message", async () => {
  using folder = createFolder({
    "flow/START.md": "---\npermissions: ask\n---\nPush",
    "flow/REPORT.md": "Report",
  });
  const start = `replies:
  START:
    permission: git push
    run: touch pushed
    text: <goto>REPORT</goto>
    if_denied: <result>not pushed</result>
    told: mention the ticket`;
  const allowed = `${start}
  REPORT: { prompt_contains: mention the ticket, text: <result>pushed</result> }
asks: { START: { answer: allow, question_contains: git push } }
expect: { result: pushed, check: test -e pushed }`;
  const denied = `${start}
asks: { START: deny }
expect: { result: not pushed, check: test ! -e pushed }`;
  for (const test of [allowed, denied]) {
    expect((await tryTest(folder, test)).failure).toBeUndefined();
  }

  const unasked = "start: REPORT\nreplies: { REPORT: { permission: ls } }\nexpect: { result: x }";
  expect((await tryTest(folder, unasked)).failure).toContain("the state skips permissions");
});

Deno.test("an answer is by someone whom the ask names", async () => {
  using folder = createFolder({
    "flow/START.sh": `echo '<ask next="DONE" who="approver,ops">Ship it?</ask>'`,
    "flow/DONE.md": "---\nallowed_transitions: [{ tag: result }]\n---\nThank {{answered_by}}",
  });
  const by = (name) =>
    verdict(
      folder,
      `asks: { START: { answer: yes, by: ${name} } }
replies: { DONE: { prompt_contains: Thank ops, text: <result>ok</result> } }
expect: { result: ok }`,
    );
  expect(await by("ops")).toBe("passed");
  expect(await by("intern")).toContain('"intern" may not answer: the ask is for approver, ops');
});
