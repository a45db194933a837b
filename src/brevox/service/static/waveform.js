// Loudness over time, as rounded bars in the canvas's CSS colour.

const PITCH = 6;

export function peak(samples, fullScale = 1) {
  let loudest = 0;
  for (const sample of samples) loudest = Math.max(loudest, Math.abs(sample));
  return loudest / fullScale;
}

export class Waveform {
  constructor(canvas) {
    this.canvas = canvas;
    this.show([]);
    new ResizeObserver(() => this.draw()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
  }

  /** Live peaks scroll past at their true height. Others are fitted to the canvas. */
  show(peaks, { live = false } = {}) {
    Object.assign(this, { peaks, live });
    this.draw();
  }

  bars(count) {
    const { peaks } = this;
    if (this.live) return peaks.slice(-count).map(Math.sqrt);
    const loudest = peak(peaks) || 1;
    return Array.from({ length: peaks.length && count }, (_, bar) => {
      const start = Math.floor((bar * peaks.length) / count);
      const end = Math.max(start + 1, Math.floor(((bar + 1) * peaks.length) / count));
      return (peak(peaks.slice(start, end)) / loudest) ** 0.8;
    });
  }

  draw() {
    const { canvas } = this;
    const { clientWidth: width, clientHeight: height } = canvas;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const strokeStyle = getComputedStyle(canvas).color;
    Object.assign(pen, { strokeStyle, lineWidth: PITCH / 2, lineCap: "round" });
    this.bars(Math.max(1, Math.floor(width / PITCH))).forEach((level, bar) => {
      const reach = Math.max(0.1, level * (height / 2 - PITCH));
      pen.moveTo((bar + 0.5) * PITCH, height / 2 - reach);
      pen.lineTo((bar + 0.5) * PITCH, height / 2 + reach);
    });
    pen.stroke();
  }
}
