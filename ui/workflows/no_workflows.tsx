import type { ComponentChildren, JSX } from "preact";
import { EmptyState } from "../parts/states.tsx";
import { Code } from "../text/code.tsx";

const FIRST_WORKFLOW = `mkdir -p flows/hello
echo 'name: Hello' > flows/hello/workflow.yaml
echo 'echo "<result>Hello</result>"' > flows/hello/START.sh
ray serve --root flows --launch hello`;

export function NoWorkflows(
  { title, children }: { title: string; children?: ComponentChildren },
): JSX.Element {
  return (
    <EmptyState icon="workflows" title={title}>
      <p>
        Start a worker that registers its workflows, or stop the daemon and try this:
      </p>
      <Code text={FIRST_WORKFLOW} />
      {children}
    </EmptyState>
  );
}
