import type { ComponentChildren, JSX } from "preact";
import { Value } from "../text/code.tsx";

/** Names and values, without those that have no value. */
export function Facts(
  { of, inline }: { of: Record<string, ComponentChildren>; inline?: boolean },
): JSX.Element {
  return (
    <dl class={inline ? "facts inline" : "facts"}>
      {Object.entries(of).filter(([, value]) => value).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

interface SectionProps {
  title: string;
  action?: ComponentChildren;
  children: ComponentChildren;
}

export function Section({ title, action, children }: SectionProps): JSX.Element {
  return (
    <section class="section">
      <div class="row spread">
        <h3>{title}</h3>
        {action}
      </div>
      {children}
    </section>
  );
}

export function ValueSection(
  { title, value }: { title: string; value: unknown },
): JSX.Element | null {
  if (value === undefined || value === "") return null;
  return (
    <Section title={title}>
      <Value value={value} />
    </Section>
  );
}
