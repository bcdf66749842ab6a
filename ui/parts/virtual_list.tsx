import { useSignal } from "@preact/signals";
import type { ComponentChildren, JSX } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { isNarrow } from "../shell/viewport.ts";

const OVERSCAN_ROWS = 12;
/** Browsers cut off a taller element, so past it one pixel of scrolling moves more than one. */
const MAX_HEIGHT_PX = 8_000_000;

interface VirtualListProps {
  role: "tree" | "listbox";
  label: string;
  rowCount: number;
  /** The row that the arrow keys move from, or -1. It is scrolled to when its key changes. */
  selected: { index: number; key?: string; isPassive?: boolean };
  /** Whether it begins at its end, and stays there as it grows until the user scrolls up. */
  followsTail?: boolean;
  row(index: number, attributes: RowAttributes): ComponentChildren;
  onSelect(index: number): void;
  onKeyDown?(key: string): void;
  onShown?(first: number, end: number): void;
}

interface RowAttributes {
  id: string | undefined;
  "aria-selected": boolean;
  onClick(): void;
}

/** Rows of one height, of which only those in view are in the document. */
export function VirtualList(props: VirtualListProps): JSX.Element {
  const { rowCount, selected } = props;
  const rowPx = isNarrow.value ? 44 : 30;
  const box = useRef<HTMLDivElement>(null);
  const scrolledPx = useSignal(0);
  const viewPx = useSignal(innerHeight);
  const hasRoamed = useRef(false);
  const isAtTail = useRef(props.followsTail && selected.index < 0);

  const heightPx = Math.min(rowCount * rowPx, MAX_HEIGHT_PX);
  const stretch = heightPx < MAX_HEIGHT_PX
    ? 1
    : (rowCount * rowPx - viewPx.value) / (heightPx - viewPx.value);
  const topPx = scrolledPx.value * stretch;
  const end = Math.min(rowCount, Math.ceil((topPx + viewPx.value) / rowPx) + OVERSCAN_ROWS);
  const first = Math.min(end, Math.max(0, Math.floor(topPx / rowPx) - OVERSCAN_ROWS));

  const scrollTo = (wantedPx: number) => {
    box.current!.scrollTop = wantedPx / stretch;
    scrolledPx.value = box.current!.scrollTop;
  };
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => viewPx.value = box.current?.clientHeight ?? 0);
    observer.observe(box.current!);
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(() => {
    if (props.followsTail && isAtTail.current) scrollTo(rowCount * rowPx);
  }, [rowCount, viewPx.value]);
  useLayoutEffect(() => {
    if (selected.index < 0 || (selected.isPassive && hasRoamed.current && !isAtTail.current)) {
      return;
    }
    const rowTopPx = selected.index * rowPx;
    scrollTo(Math.min(rowTopPx, Math.max(topPx, rowTopPx + rowPx - box.current!.clientHeight)));
  }, [selected.key, selected.isPassive && selected.index]);
  useEffect(() => props.onShown?.(first, end), [first, end, props.onShown]);

  const press = (event: KeyboardEvent) => {
    const strides = { ArrowDown: 1, ArrowUp: -1, Home: -Infinity, End: Infinity };
    const stride = strides[event.key as keyof typeof strides];
    if (stride === undefined) return props.onKeyDown?.(event.key);
    event.preventDefault();
    props.onSelect(Math.min(Math.max(selected.index + stride, 0), rowCount - 1));
  };
  const isSelectedShown = selected.index >= first && selected.index < end;
  return (
    <div
      ref={box}
      class="long-list"
      role={props.role as "tree"}
      aria-label={props.label}
      aria-activedescendant={isSelectedShown ? "selected-row" : undefined}
      tabIndex={0}
      onKeyDown={press}
      onScroll={({ currentTarget: { scrollTop, clientHeight } }) => {
        if (scrollTop === scrolledPx.value) return;
        hasRoamed.current = true;
        scrolledPx.value = scrollTop;
        isAtTail.current = scrollTop + clientHeight >= heightPx - rowPx;
      }}
    >
      <div role="none" style={{ height: `${heightPx}px`, "--row": `${rowPx}px` }}>
        <div
          role="none"
          style={{ transform: `translateY(${first * rowPx - topPx + scrolledPx.value}px)` }}
        >
          {Array.from({ length: end - first }, (_, offset) => {
            const index = first + offset;
            return props.row(index, {
              id: index === selected.index ? "selected-row" : undefined,
              "aria-selected": index === selected.index,
              onClick: () => props.onSelect(index),
            });
          })}
        </div>
      </div>
    </div>
  );
}
