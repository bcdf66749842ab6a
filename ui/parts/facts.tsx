import type { ComponentChildren, JSX } from "preact";
import type { Usage } from "../api/types.ts";
import { Value } from "../text/code.tsx";
import { count } from "../text/format.ts";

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

export function tokensOf(usage: Usage | undefined): number {
  return usage?.total_tokens ?? (usage?.input_tokens ?? 0) + (usage?.output_tokens ?? 0);
}

export function describeTokens(usage: Usage | undefined): string | undefined {
  if (!usage || tokensOf(usage) === 0) return undefined;
  const { input_tokens: input = 0, output_tokens: output = 0, input_details: details } = usage;
  if (input + output === 0) return count(tokensOf(usage));
  const cached = details?.cache_read ? ` (${count(details.cache_read)} cached)` : "";
  return `${count(input)} in${cached}, ${count(output)} out`;
}
