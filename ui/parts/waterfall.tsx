// A tree of things that took time, each with its bars: a run's steps, or a trace's spans.

import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { duration, money, roughly } from "../text/format.ts";
import { plain } from "../text/plain.ts";
import { Icon } from "./icon.tsx";
import { VirtualList } from "./virtual_list.tsx";
import { type DisplayStatus, Status, toneOf } from "./status.tsx";
import { Elapsed, tickingNowMs } from "./time.tsx";
import { type Interval, lengthMs, ticksOf, type TimeScale, timeScale } from "./time_scale.ts";

export interface Bar {
  kind: "work" | "queued" | "wait" | "group";
  status: DisplayStatus;
  fromMs: number;
  /** Unset while it lasts. */
  toMs?: number;
  /** It covers work that has no row, so it must not be folded up as a wait. */
  hidesWork?: boolean;
}

export interface TreeNode {
  key: string;
  name: string;
  note?: string;
  status: DisplayStatus;
  fromMs: number;
  toMs?: number;
  costUsd?: number;
  /** In place of `costUsd`, for a cost that may be in another currency. */
  costText?: string;
  bars: Bar[];
  children: TreeNode[];
  startsFolded?: boolean;
}

interface Row {
  branch: TreeNode;
  depth: number;
  isOpen: boolean;
  parent?: TreeNode;
}

const MAX_INDENT = 10;

interface WaterfallProps {
  label: string;
  roots: TreeNode[];
  /** What the axis counts from. */
  originMs: number;
  selectedKey?: string;
  /** Whether the page chose the row and not the user, so that it must not interrupt their scrolling. */
  isSelectionPassive?: boolean;
  onSelect(key: string): void;
}

export function Waterfall(props: WaterfallProps): JSX.Element {
  const { roots, selectedKey, onSelect } = props;
  const opened = useSignal(new Map<string, boolean>());
  const all = useMemo(() => flatten(roots, () => true), [roots]);
  const rows = useMemo(() => {
    const ancestors = ancestorsOf(all, props.isSelectionPassive ? undefined : selectedKey);
    return flatten(
      roots,
      (branch) => ancestors.has(branch) || (opened.value.get(branch.key) ?? !branch.startsFolded),
    );
  }, [all, opened.value, selectedKey, props.isSelectionPassive]);
  const nowMs = all.some(({ branch }) => branch.toMs === undefined) ? tickingNowMs() : 0;
  const scale = useMemo(() => scaleOf(all, nowMs), [all, nowMs]);
  const index = rows.findIndex(({ branch }) => branch.key === selectedKey);
  const hasCosts = all.some(({ branch }) => branch.costUsd || branch.costText);

  const setOpen = ({ key }: TreeNode, isOpen: boolean) =>
    opened.value = new Map(opened.value).set(key, isOpen);
  const press = (key: string) => {
    const row = rows[index];
    if (key === "ArrowRight" && row) setOpen(row.branch, true);
    if (key !== "ArrowLeft" || !row) return;
    if (row.isOpen) setOpen(row.branch, false);
    else if (row.parent) onSelect(row.parent.key);
  };
  return (
    <div class={hasCosts ? "waterfall has-costs" : "waterfall"}>
      <Axis scale={scale} originMs={props.originMs} hasCosts={hasCosts} />
      <VirtualList
        role="tree"
        label={props.label}
        rowCount={rows.length}
        selected={{ index, key: selectedKey, isPassive: props.isSelectionPassive }}
        onSelect={(chosen) => onSelect(rows[chosen]!.branch.key)}
        onKeyDown={press}
        row={(shown, attributes) => {
          const { branch, depth, isOpen } = rows[shown]!;
          const hasChildren = branch.children.length > 0;
          return (
            <div
              key={branch.key}
              {...attributes}
              class="fall-row"
              role="treeitem"
              aria-level={depth + 1}
              aria-expanded={hasChildren ? isOpen : undefined}
            >
              <span class="fall-name" style={{ "--depth": Math.min(depth, MAX_INDENT) }}>
                <span
                  class="twisty"
                  onClick={(event) => {
                    if (!hasChildren) return;
                    setOpen(branch, !isOpen);
                    if (!ancestorsOf(all, selectedKey).has(branch)) event.stopPropagation();
                  }}
                >
                  {hasChildren && <Icon name="right" />}
                </span>
                <Status of={branch.status} brief />
                <span class="clip">{plain(branch.name)}</span>
                {branch.note && <span class="clip muted note">{plain(branch.note)}</span>}
              </span>
              {hasCosts && (
                <span class="number">
                  {branch.costUsd ? money(branch.costUsd) : branch.costText}
                </span>
              )}
              <span class="number">
                <Elapsed from={branch.fromMs} to={branch.toMs} />
              </span>
              <span class="track">
                {scale.folds.map((fold) => (
                  <i key={fold.fromMs} class="fold" style={placed(scale, fold)} />
                ))}
                {branch.bars.map(({ kind, status, fromMs, toMs = nowMs }, bar) => (
                  <i
                    key={bar}
                    class={`${kind} ${toneOf(status)}`}
                    style={placed(scale, { fromMs, toMs })}
                  />
                ))}
              </span>
            </div>
          );
        }}
      />
    </div>
  );
}

function Axis(
  { scale, originMs, hasCosts }: { scale: TimeScale; originMs: number; hasCosts: boolean },
): JSX.Element {
  return (
    <div class="fall-row fall-axis" aria-hidden="true">
      <span class="fall-name">Name</span>
      {hasCosts && <span class="number">Cost</span>}
      <span class="number">Time</span>
      <span class="track">
        {ticksOf(scale, originMs).map((atMs) => (
          <span key={atMs} class="tick" style={{ left: `${scale.percentAt(atMs)}%` }}>
            {atMs === originMs ? "0" : duration(atMs - originMs).replace(".0", "")}
          </span>
        ))}
        {scale.folds.map((fold) => (
          <span key={fold.fromMs} class="fold" style={placed(scale, fold)} title="A wait, folded">
            {roughly(lengthMs(fold), 1)}
          </span>
        ))}
      </span>
    </div>
  );
}

function placed(scale: TimeScale, { fromMs, toMs }: Interval): { left: string; width: string } {
  const left = scale.percentAt(fromMs);
  return { left: `${left}%`, width: `${Math.max(0, scale.percentAt(toMs) - left)}%` };
}

function scaleOf(rows: Row[], nowMs: number): TimeScale {
  const whole = { fromMs: Infinity, toMs: 0 };
  const work: Interval[] = [];
  for (const { branch } of rows) {
    for (const { kind, fromMs, toMs = nowMs, hidesWork } of branch.bars) {
      whole.fromMs = Math.min(whole.fromMs, fromMs);
      whole.toMs = Math.max(whole.toMs, toMs);
      if (kind === "work" || hidesWork) work.push({ fromMs, toMs });
    }
  }
  return timeScale(whole, work);
}

/** Without recursion, since a trace may be any number of spans deep. */
function flatten(roots: TreeNode[], opens: (branch: TreeNode) => boolean): Row[] {
  const rows: Row[] = [];
  const ahead: Omit<Row, "isOpen">[] = roots.toReversed().map((branch) => ({ branch, depth: 0 }));
  for (let next = ahead.pop(); next; next = ahead.pop()) {
    const { branch: parent, depth } = next;
    const isOpen = parent.children.length > 0 && opens(parent);
    rows.push({ ...next, isOpen });
    if (!isOpen) continue;
    for (const branch of parent.children.toReversed()) {
      ahead.push({ branch, depth: depth + 1, parent });
    }
  }
  return rows;
}

function ancestorsOf(rows: Row[], key: string | undefined): Set<TreeNode> {
  const ancestors = new Set<TreeNode>();
  let wanted = rows.find(({ branch }) => branch.key === key)?.parent;
  for (const row of wanted ? rows.toReversed() : []) {
    if (row.branch !== wanted) continue;
    ancestors.add(row.branch);
    wanted = row.parent;
  }
  return ancestors;
}
