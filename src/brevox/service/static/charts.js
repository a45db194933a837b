// The evidence against its thresholds: as a balance for one answer, and as a curve over time.

import { svg } from "./dom.js";
import { evidence, times } from "./words.js";

const scale = (from, to, start, end) => (value) =>
  start + ((value - from) / (to - from)) * (end - start);

const label = (x, y, text, anchor, kind = "") =>
  svg("text", { x, y, "text-anchor": anchor, class: kind }, text);

const line = (x1, y1, x2, y2, kind) => svg("line", { x1, y1, x2, y2, class: kind });

/** Powers of ten from `low` to `high`, as LLRs, at least `gap` apart. */
function decades(low, high, gap) {
  const step = Math.LN10 * Math.ceil(gap / Math.LN10);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, at) => (first + at) * step);
}

function ratio(llr) {
  const notation = Math.abs(llr) > 7 ? "compact" : "standard";
  const size = Math.exp(Math.abs(llr)).toLocaleString("en", { notation, maximumFractionDigits: 0 });
  return llr ? `${size}×` : "even";
}

/** Draws in pixels and again on resizing, so that text keeps its size on a phone. */
function chart(node, draw) {
  let shown = null;
  const render = () => {
    const { width, height } = node.getBoundingClientRect();
    if (shown && width) node.replaceChildren(...draw(shown, width, height));
  };
  new ResizeObserver(render).observe(node);
  return (data, description) => {
    shown = data;
    node.setAttribute("aria-label", description);
    render();
  };
}

export function balance(node) {
  const show = chart(node, ({ llr, threshold }, width) => {
    const { same_above: same, different_below: different } = threshold;
    const reach = Math.max(1.7 * Math.max(same, -different), 1.15 * Math.abs(llr));
    const x = scale(-reach, reach, 0, width);
    const zone = (from, to, kind) =>
      svg("rect", { x: x(from) + 1, y: 52, width: x(to) - x(from) - 2, height: 14, rx: 7, class: kind });
    const pin = Math.min(Math.max(x(llr), 36), width - 36);
    return [
      zone(-reach, different, "zone different"),
      zone(different, same, "zone"),
      zone(same, reach, "zone same"),
      ...decades(-0.92 * reach, 0.92 * reach, (110 * reach) / width).flatMap((tick) => [
        line(x(tick), 71, x(tick), 76, "tick"),
        label(x(tick), 91, ratio(tick), "middle"),
      ]),
      label(0, 116, "Different", "start", "name different"),
      label(width / 2, 116, "Unsure", "middle", "name"),
      label(width, 116, "Same", "end", "name same"),
      line(x(llr), 32, x(llr), 59, "needle"),
      svg("circle", { cx: x(llr), cy: 59, r: 9, class: "point" }),
      label(pin, 23, `${times(llr)}×`, "middle", "reading"),
    ];
  });
  return (result) => show(result, evidence(result.llr));
}

/** `updates` come from the stream. Until one has an LLR, `margin` places the thresholds. */
export function curve(node) {
  const show = chart(node, ({ updates, margin }, width, height) => {
    const looks = updates.filter((update) => update.llr !== null);
    const last = looks.at(-1);
    const resting = { audio_seconds: 0, same_above: margin, different_below: -margin };
    const limits = last ? looks : [resting];
    const { same_above: same, different_below: different } = limits.at(-1);
    const llrs = looks.map((look) => look.llr);
    const top = Math.max(same + 1, ...llrs);
    const bottom = Math.min(different - 1, ...llrs);
    const end = Math.max(4, 1.15 * (updates.at(-1)?.audio_seconds ?? 0));
    const [left, floor] = [52, height - 28];
    const x = scale(0, end, left, width);
    // The margins keep the curve off the regions' names.
    const y = scale(bottom, top, floor - 34, 34);
    const clamped = (llr) => y(Math.min(Math.max(llr, bottom), top));

    const boundary = (field, edge, kind) => {
      const inner = limits.map((look) => `${x(look.audio_seconds)},${clamped(look[field])}`);
      const ends = [limits[0], limits.at(-1)].map((look) => clamped(look[field]));
      const path = `M${left},${ends[0]}L${inner.join("L")}L${width},${ends[1]}`;
      return [
        svg("path", { d: `${path}V${edge}H${left}Z`, class: `region ${kind}` }),
        svg("path", { d: path, class: `boundary ${kind}` }),
      ];
    };
    const step = [1, 2, 5, 10, 30, 60, 120].find((one) => x(one) - left > 48) ?? 300;
    const moments = Array.from({ length: Math.ceil((0.96 * end) / step) }, (_, at) => at * step);
    const trace = looks.map((look) => `L${x(look.audio_seconds)},${y(look.llr)}`).join("");
    const head = { cx: x(last?.audio_seconds ?? 0), cy: y(last?.llr ?? 0) };
    return [
      ...boundary("same_above", 0, "same"),
      ...boundary("different_below", floor, "different"),
      ...decades(bottom, top, (26 * (top - bottom)) / (floor - 68)).flatMap((tick) => [
        line(left, y(tick), width, y(tick), tick ? "grid" : "tick"),
        label(left - 10, y(tick) + 4, ratio(tick), "end"),
      ]),
      ...moments.map((moment) => label(x(moment), height - 6, `${moment} s`, "middle")),
      label(left + 14, 21, "Same speaker", "start", "name same"),
      label(left + 14, floor - 11, "Someone else", "start", "name different"),
      svg("path", { d: `M${left},${y(0)}${trace}`, class: "trace" }),
      svg("circle", { ...head, r: 15, class: "halo" }),
      svg("circle", { ...head, r: 7, class: "point" }),
    ];
  });
  return (updates, margin) => {
    const llr = updates.at(-1)?.llr ?? null;
    show({ updates, margin }, `Evidence over time. ${llr === null ? "None yet." : evidence(llr)}`);
  };
}
