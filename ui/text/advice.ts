// A run's error is written once, for the command line and the page alike. Where its advice names a
// flag, the page names its own control or the setting. tests/browser/advice_test.ts keeps this list
// complete. Each entry is long, since an error also quotes what a script printed, which must stay.

/** A worker says this when an `at_most_once` step may have been renamed. */
export const RENAME_ADVICE = "If they are different steps, retry with --force";

export const REWORDINGS: [advice: string | RegExp, onThePage: string][] = [
  [". Resume with a higher --budget", ". Retry it with a higher budget"],
  [
    "its effect; to run it again, resume or retry with --force",
    "its effect; to run it again, retry it and confirm",
  ],
  ["its effect. To run it again, retry with --force", "its effect. To run it again, confirm below"],
  ["To go on as it is, add --force", "To go on as it is, confirm below"],
  [
    /\. To go on without it, (retry with (--goto STATE or )?--output-json JSON|name the next state with --goto STATE)/,
    ". To go on without it, select the step and choose “It happened, go on”",
  ],
  [RENAME_ADVICE, "If they are different steps, say so as you retry"],
  ["Name the step that is meant with --step", "Select the step that is meant"],
  ["Name the next state with --goto STATE", "Name the next state"],
  ["as done, retry with --output-json", "as done, select it and choose “It happened, go on”"],
  ["with a higher --max-steps (max_steps)", "with a higher step limit"],
  ["with a higher --budget (max_cost_usd)", "with a higher budget"],
  ["or resume or retry with --fresh to go on without it", "or retry it in a new conversation"],
  [/(?<=the state's `model`, (or )?)ray's --model/, "the model that the run was started with"],
  ["for want of it, retry with --fresh", "for want of it, retry it in a new conversation"],
  ["To run them again, fork with --force", "To run them again, confirm below"],
  [/(?<=workspace: worktree( in the manifest)?), or start (it|the run) with --worktree/, ""],
  ["To set its own, name it in --price-book", "To set its own, add it to the daemon's price book"],
  [
    "another user, or with --dangerously-skip-permissions=false",
    "another user, or set dangerously_skip_permissions = false in .raymond/config.toml",
  ],
  [/Grant its folder with --allow-\S+ DIR, or/, "Grant its folder with"],
];

export function withPageAdvice(message: string): string {
  return REWORDINGS.reduce((text, [advice, onThePage]) => text.replace(advice, onThePage), message);
}
