// A run's error is written once, for the command line and the page alike. Where its advice names a
// flag that the page has a control for, the page names the control.

const REWORDINGS = [
  ["Resume with a higher --budget", "Retry it with a higher budget"],
  ["resume or retry with --force", "retry it and confirm"],
  ["To run it again, retry with force", "To run it again, confirm below"],
  ["resume or retry with --fresh", "retry it in a new conversation"],
  ["ray's --model", "the model that the run was started with"],
] as const;

export function withPageAdvice(message: string): string {
  return REWORDINGS.reduce((text, [flag, control]) => text.replace(flag, control), message);
}
