import type { VNode } from "preact";

const ring = (x: number, y: number, radius: number): string =>
  `M${x - radius} ${y}a${radius} ${radius} 0 1 0 ${2 * radius} 0a${radius} ${radius} 0 1 0 ${-2 * radius} 0`;
const box = (x: number, y: number, width: number, height: number): string =>
  `M${x + 1} ${y}h${width - 2}q1 0 1 1v${height - 2}q0 1-1 1h${2 - width}q-1 0-1-1v${2 - height}q0-1 1-1z`;

/** Strokes on a grid of 16 by 16. */
const ICONS = {
  queue: `M2.5 5v6M5.5 4v8${box(8.5, 3.5, 5, 9)}`,
  topic: `${ring(3.5, 8, 1.75)}M5.25 8H14M6.5 8c2.5 0 1.5-4.5 4.5-4.5h3M6.5 8c2.5 0 1.5 4.5 4.5 4.5h3`,
  subscription: "M3 3v4q0 3 3 3h7M10 7l3 3-3 3",
  relay: "M2.5 5.5h11l-3-3M13.5 10.5h-11l3 3",
  entities: "M8 2l6 3-6 3-6-3zM2 8l6 3 6-3M2 11l6 3 6-3",
  connections: "M6 2v3M10 2v3M4 5h8v2.5a4 4 0 0 1-8 0zM8 11.5V14",
  key: `${ring(5, 11, 2.75)}M7 9l6.5-6.5M11.5 4.5l2 2`,
  audit: `${box(3, 1.5, 10, 13)}M5.5 5h5M5.5 8h5M5.5 11h2.5`,
  code: "M5 4.5L1.5 8 5 11.5M11 4.5L14.5 8 11 11.5M9 3l-2 10",
  namespaces: box(2, 2, 5, 5) + box(9, 2, 5, 5) + box(2, 9, 5, 5) + box(9, 9, 5, 5),
  unit: `${box(5.5, 1.5, 5, 4)}${box(1.5, 10.5, 5, 4)}${box(9.5, 10.5, 5, 4)}M8 5.5V8M4 10.5V8h8v2.5`,
  broker: `${box(2, 2.5, 12, 4.5)}${box(2, 9, 12, 4.5)}M4.5 4.75h.1M4.5 11.25h.1`,
  gateway: `${ring(8, 8, 6)}M2 8h12M8 2c-3.2 3.2-3.2 8.8 0 12M8 2c3.2 3.2 3.2 8.8 0 12`,
  store: "M3 4c0-2.7 10-2.7 10 0s-10 2.7-10 0v8c0 2.7 10 2.7 10 0V4M3 8c0 2.7 10 2.7 10 0",
  message: `${box(2, 3.5, 12, 9)}M2.5 4.5L8 9l5.5-4.5`,
  flow: `${box(1.5, 6, 4, 4)}${box(10.5, 2, 4, 4)}${box(10.5, 10, 4, 4)}M5.5 8c3 0 2-4 5-4M5.5 8c3 0 2 4 5 4`,
  focus: `${ring(8, 8, 3.5)}M8 2v2.5M8 11.5V14M2 8h2.5M11.5 8H14`,
  history: `${ring(8, 8, 6)}M8 4.5V8l2.5 1.5`,
  filter: "M2 3h12L9.5 8.5V13l-3-1.5v-3z",
  search: `${ring(7, 7, 4.5)}M10.5 10.5L14 14`,
  plus: "M8 3v10M3 8h10",
  close: "M4 4l8 8M12 4l-8 8",
  check: "M3 8.5l3.5 3.5L13 4.5",
  unknown: "M5.5 5.5a2.5 2.5 0 1 1 3.7 2.2Q8 8.4 8 9.7M8 12.8v.1",
  warning: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1",
  send: "M14 2L9.5 14 7 9 2 6.5zM14 2L7 9",
  trash: "M2.5 4h11M6 4V2.5h4V4M4 4l.6 9.5h6.8L12 4",
  copy: `${box(5.5, 5.5, 8.5, 8.5)}M10.5 3.5V3q0-1-1-1H3Q2 2 2 3v6.5q0 1 1 1h.5`,
  download: "M8 2v8M4.5 7L8 10.5 11.5 7M2.5 13.5h11",
  upload: "M8 10.5v-8M4.5 5.5L8 2l3.5 3.5M2.5 13.5h11",
  edit: "M2.5 13.5l.7-3.2L11 2.5 13.5 5l-7.8 7.8zM9.5 4L12 6.5",
  redo: "M13.5 2.5V6H10M13.2 6A5.5 5.5 0 1 0 13.4 9.2",
  bolt: "M9 1.5L3 9h4.5L7 14.5 13 7H8.5z",
  ban: `${ring(8, 8, 6)}M3.8 3.8l8.4 8.4`,
  lock: `${box(3, 7, 10, 7)}M5.5 7V4.5a2.5 2.5 0 0 1 5 0V7`,
  eye: `M1.5 8c3-6 10-6 13 0c-3 6-10 6-13 0${ring(8, 8, 1.75)}`,
  theme: `${ring(8, 8, 6)}M8 2v12M8 5.5l2.7-2.7M8 9l4.8-4.5M8 12.5L13.9 7`,
  keyboard: `${box(1.5, 3.5, 13, 9)}M4.5 6.5h.1M8 6.5h.1M11.5 6.5h.1M5 9.75h6`,
  signOut: "M6 2.5H3v11h3M6.5 8H14M11 5l3 3-3 3",
  left: "M10 3.5L5.5 8l4.5 4.5",
  right: "M6 3.5L10.5 8 6 12.5",
};

export type IconName = keyof typeof ICONS;

export function Icon({ name }: { readonly name: IconName }): VNode {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={ICONS[name]} />
    </svg>
  );
}
