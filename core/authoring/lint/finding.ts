export const SEVERITIES = ["error", "warning", "info"] as const;

export type Severity = typeof SEVERITIES[number];

export const CHECKS = {
  "no-entry-point": "error",
  "ambiguous-entry-point": "error",
  "frontmatter-parse-error": "error",
  "invalid-effort": "error",
  "unknown-limit": "error",
  "missing-target": "error",
  "missing-return": "error",
  "missing-fork-next": "error",
  "missing-ask-next": "error",
  "ambiguous-state-resolution": "error",
  "force-implicit-invalid": "error",
  "invalid-attribute": "error",
  "invalid-task-value": "error",
  "unsupported-task-attribute": "error",
  "unsupported-cd-attribute": "error",
  "unsupported-attribute": "error",
  "invalid-model": "warning",
  "never-asks": "warning",
  "unknown-tool": "warning",
  "unknown-output-field": "warning",
  "impossible-condition": "warning",
  "unreachable-transition": "warning",
  "no-default-transition": "warning",
  "fork-next-mismatch": "warning",
  "ignored-join": "warning",
  "unused-allowed-transition": "warning",
  "unknown-field": "warning",
  "unknown-attribute": "warning",
  "unset-placeholder": "warning",
  "unset-variable": "warning",
  "missing-workspace": "warning",
  "unreachable-state": "warning",
  "dead-end-state": "warning",
  "call-without-result-path": "warning",
  "implicit-transition": "info",
  "queue-without-workspace": "info",
  "script-state-no-static-analysis": "info",
} as const satisfies Record<string, Severity>;

export type Check = keyof typeof CHECKS;

export type Finding = {
  severity: Severity;
  /** The state's file name, also in a YAML scope. Empty if it is about the whole workflow. */
  file: string;
  message: string;
  check: Check | "load-error";
  /** In the file on disk, from 1. It is 0 where `file` is empty. */
  line: number;
};

/** What a check says of one state. `text` is the cause, then the fix. */
export interface StateFinding {
  check: Check;
  line: number;
  text: string;
}

export type StateFindings = Generator<StateFinding>;
