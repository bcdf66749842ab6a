// Where each row of docs/limits.md is tested: by file, the row's first cell and the words that find
// its test. In a file that caps `ray` itself they name a case. Elsewhere they begin a test's name.

export const TESTS_OF_LIMITS = {
  "limits/command_line_test.ts": {
    "A state, a manifest or a YAML file": '"huge":',
    "A folder's states, a zip (packed or unpacked), or a download": '"bomb.zip":',
    "YAML": '"deep.yaml":',
    "YAML with its aliases expanded": '"wide.yaml":',
    "A workflow's `title`": '"titled.yaml":',
    "`--retention-days`, `--audit-retention-days`": "--retention-days=36501",
    "A shared limit": "steps = 100001",
    "Steps at once on a `ray worker`": "--concurrency=129",
    "`ray diagram --html`": "300 nodes and 600 edges",
    "A `ray test` file": "a test that goes round and round",
  },
  "limits/state_runs_test.ts": {
    "The path or address of a workflow": "locator:",
    "One tag's content": "result:",
    "All tags of one output": "nested:",
    "A duration": "sleep:",
    "A wait's event or key": "key:",
    "An ask's slots, types or shown files": "slots:",
    "An ask's `who`": "who:",
    "The results that a join collects": "join:",
    "Workflows that call workflows": "calls:",
    "The silence of a step (`timeout`)": "silent:",
    "Steps at once": "128 steps run at once",
    "`RAYMOND_INPUT`": "input:",
    "`RAY_OUTPUT`": "data:",
    "A task folder or a workflow's folder that goes to a worker, and any task folder on PostgreSQL":
      "a task folder that is too large",
    "A script's stdout or stderr, in the journal": "the journal keeps the end",
    "A script's input, in the journal": "the start of its input",
    "A message to an agent": "messages to an agent",
    "Messages that an agent has yet to read": "messages to an agent",
    "A run's timers, waits or child runs": "a page lists 200 asks",
    "A page of asks or deliveries": "a page lists 200 asks",
  },
  "limits/step_runs_test.ts": {
    "A definition": "a large definition",
    "An id": "a long id",
    "A path": "a long path",
    "A `matches` pattern": "a long pattern",
    "A wait's key, once it is filled in": "a long key",
    "A sleep, a timeout or a retry's delay": "a long sleep",
    "Checking a schema, or an input against it": "a slow schema",
    "Checking all the schemas of a definition's asks": "many schemas",
    "An ask's `choices`, and its `who`": "many choices",
    "Items of a `foreach` (`max_items`)": "a wider one",
    "A template, once it is filled in": "a template that multiplies",
    "All the templates that are filled in together": "items that multiply it",
    "One `matches`": "a slow match",
    "All the conditions that are tested together": "guards that are slow together",
    "Skipped iterations of a loop, in a row": "a loop that only skips",
    "Subworkflows": "nest eight deep",
    "The reply to a claim": "takes no lease past",
    "A worker's error message": "its words are cut",
    "The name of a call in a code run": "a code run's names",
    "Names in a code run's graph": "a code run's names",
    "Agents or fan-outs with totals": "1,000 groups and attempts",
    "A run's title": "a title is cut",
  },
  "limits/requests_test.ts": {
    "A body, also once it is unzipped": "64 MiB, zipped",
    "The nesting of a body": "deep JSON",
    "A name, a key or an id": "a long name",
    "A search of runs, of steps or of a journal": "a long search of runs",
    "Starts in one `POST /runs/batch`": "many starts",
    "A claim's leases, and its results": "many results",
    "A claim's definitions, and its `known_results`": "many known results",
    "A claim's wait": "a patient claim",
    "Definitions that a worker registers at once": '"many definitions"',
    "A page of runs, traces or scores": "a page is no longer",
    "A page of a journal, of attempts or of the audit log": "a page is no longer",
    "An uploaded file (`--max-file-size`)": "a large file",
    "Files in an upload (`--max-file-count`)": "many files",
    "Parts of an upload's form": "many parts",
    "An upload's files together (`--max-total-size`)": "a large upload",
    "The text that comes with them": "a long answer beside files",
    "An ingest batch": "many spans",
    "An OTLP protobuf body": "many protobuf fields",
    "Rejected items that a reply explains": "only so much is explained",
    "A span's tags": "too many tags",
    "A span's links": "too many tags or links",
    "One string": "a large one is cut",
    "A span's input, output, attributes or metadata": "a large one is cut",
    "What a search sees of a span's input, and of its output": "only so much is explained",
    "The nesting of an OTLP attribute": "32 levels deep",
    "A search": "a long search",
    "Traces that one request scores": "many traces to score",
    "Scores that come with a trace": "only so much is explained",
  },
  "limits/page_test.ts": {
    "A text, or its preview": "what is too large for the page",
    "The preview of an image or a PDF": "what is too large for the page",
    "A graph": "what is too large for the page",
    "Markdown": "what is too large for the page",
    "An ask's earlier rounds": "what is too large for the page",
  },
  "limits/backlogs_test.ts": {
    "The time to send a body, or a pause in an upload (`--request-timeout-seconds`)":
      "a body that does not arrive",
    "The record of an `ingest_key`": "an event's id and an ingest_key",
    "Spans of one trace": "a full trace",
    "Spans that wait to be forwarded": "a span that 100",
    "Unsent notifications": "a notification is cut",
    "The question or error in a notification": "a notification is cut",
    "Spans that wait in an SDK worker": "a worker drops new spans",
    "One span of the SDK": "a worker drops new spans",
    "A typed answer": "a typed answer",
    "An agent's message, in the journal": "an agent's message",
    "Secrets that are masked by their value": "a trace remembers",
    "Folders that are watched for changed workflows": "past 256 folders",
  },
  "states/scopes/download_test.ts": {
    "The time for a download": "a download that stalls",
  },
  "states/language/print_scanner_test.ts": {
    "One `<print>`": "a print past the limit",
  },
  "states/language/reading_test.ts": {
    "The text filled into the `input` attributes of one output": "placeholders cannot blow",
  },
  "states/rests_test.ts": {
    "`<join>`, `<sleep>` and `<wait>` tags in one output": "the new tags are text",
  },
  "states/prompts_test.ts": {
    "The cost of a run (`budget`)": "past its budget",
  },
  "states/fair_use_test.ts": {
    "Model turns at once (`--max-prompts`)": "turns in flight are capped",
  },
  "states/prompt_size_test.ts": {
    "A prompt, once it is filled in": "a prompt may fill its limit",
  },
  "states/turns_test.ts": {
    "A tool's result, beside its call": "each tool's result is journalled",
  },
  "workspaces/checkpoints_test.ts": {
    "The files that one step changes in a workspace": "past the size limit",
  },
  "workspaces/fetch_test.ts": {
    "The fetch of a workspace's `base` at a start": "a fetch that hangs",
  },
  "workspaces/diffs_test.ts": {
    "Files in the preview of a diff": "the preview is bounded",
    "Changes in that preview, with 40 bytes added a line": "the preview is bounded",
  },
  "executors/supervisor_test.ts": {
    "A debug file": "of a flood, the debug file",
  },
  "executors/claude_oddities_test.ts": {
    "One line from an agent CLI": "an overlong line",
    "An agent CLI that stays on after its result": "a CLI that hangs after its result",
  },
  "backends/acp_test.ts": {
    "An ACP agent's answer to `initialize`": "a program that never answers",
    "An ACP agent's prompts that a denial ends": "an agent that is denied again and again",
  },
  "steps/growth_test.ts": {
    "All the results of a run": "results that no lease could carry",
  },
  "steps/limits_test.ts": {
    "Expired leases of a step on one input (`--max-step-repeats`)": "max_step_repeats",
  },
  "steps/workers_test.ts": {
    "A lease with no heartbeat (`--lease-ttl-ms`)": "a lapsed lease can be reclaimed",
  },
  "steps/events_test.ts": {
    "A parked event, and the record of an event's id": "parked events",
  },
  "steps/journal_test.ts": {
    "A step's chain of causes": "cause walks back",
  },
  "sdk/code_test.ts": {
    "A code run's history": "bad input stops the run",
  },
  "sdk/handlers_test.ts": {
    "A step's result in the SDK": "a result that cannot be sent",
  },
  "server/webhooks_test.ts": {
    "A webhook's delivery": "a token",
    "All the deliveries that are arriving at once": "large bodies that arrive at once",
    "A delivery that has acted or was ignored": "deliveries go with their run",
  },
  "server/run_search_test.ts": {
    "An input or an error, for a search of runs": "runs are found by their words",
  },
  "server/schedules_test.ts": {
    "The lateness of a schedule": "what was missed is dropped",
  },
  "traces/runs_test.ts": {
    "Spans that wait for a broken trace store": "a locked trace store fails no run",
  },
  "records/retention_test.ts": {
    "Debug output": "by default all is kept",
  },
  "records/audit_test.ts": {
    "Audit rows of refusals with no known key": "strangers' refusals",
  },
  "browser/run_page_test.ts": {
    "Agents in the picker": "a state run's page names the right state",
  },
  "end-to-end/mcp_test.ts": {
    "A text in an answer of `ray mcp`": "the official client checks",
  },
};
