// A place for one recording: from the microphone, a chosen file or a dropped one.

import { service } from "./api.js";
import { find, html, reporting } from "./dom.js";
import { asWav, openMicrophone } from "./microphone.js";
import { peak, Waveform } from "./waveform.js";
import { seconds } from "./words.js";

const LONGEST_RECORDING_SECONDS = 120;
const LARGEST_DRAWN_BYTES = 20e6;
const DRAWN_RATE = 8000;
const TWO_TALKERS = /^(\w+): channels (\d+) and (\d+) hold different talkers/;
const SIDES = ["Left (0)", "Right (1)"];

export class Clip {
  file = null;
  recording = null;
  player = new Audio();

  constructor(holder, onChange) {
    const root = find("#clip-template").content.firstElementChild.cloneNode(true);
    Object.assign(this, { root, onChange, title: holder.dataset.title });
    root.id = holder.id;
    root.setAttribute("aria-label", this.title);
    find("h2", root).textContent = this.title;
    find(".hint", root).textContent = holder.dataset.hint;
    holder.replaceWith(root);
    this.waveform = new Waveform(find("canvas", root));
    this.acceptFiles();
    this.offerPlayback();
    find(".channel select", root).onchange = () => {
      this.draw(this.file);
      onChange();
    };
    find(".record", root).onclick = () =>
      this.recording ? this.stop() : reporting(root, () => this.record());
    addEventListener("hashchange", () => this.stop());
  }

  /** The audio to send, ending a recording that is still running. */
  take() {
    this.stop();
    if (this.file) return this.file;
    find(".record", this.root).focus();
    throw new Error(`Record or choose a file for “${this.title}” first.`);
  }

  /** The form field `name` with the chosen channel, or no field while none is chosen. */
  channelAs(name) {
    const { value } = find(".channel select", this.root);
    return value ? { [name]: value } : {};
  }

  /** If `error` is that this clip, sent as `field`, holds a call's two sides, asks which. */
  offerChannels(error, field) {
    const [, refused, ...pair] = error.message.match(TWO_TALKERS) ?? [];
    if (refused !== field) return;
    const select = find(".channel select", this.root);
    const channels = Array.from({ length: Math.max(...pair) + 1 }, (_, number) => number);
    select.replaceChildren(
      html("option", { value: "" }, "Choose…"),
      ...channels.map((value) => html("option", { value }, SIDES[value] ?? value)),
    );
    select.parentElement.hidden = false;
    select.focus();
    error.message = `“${this.title}” has different people on its channels. Choose one, and try again.`;
  }

  acceptFiles() {
    const { root } = this;
    const input = find("input", root);
    const accept = ([file]) => {
      if (!file) return;
      this.stop();
      this.set(file);
    };
    find(".choose", root).onclick = find(".empty", root).onclick = () => input.click();
    input.onchange = () => {
      accept(input.files);
      input.value = "";
    };
    root.ondragover = (event) => {
      event.preventDefault();
      root.classList.add("target");
    };
    root.ondragleave = () => root.classList.remove("target");
    root.ondrop = (event) => {
      event.preventDefault();
      root.classList.remove("target");
      accept(event.dataTransfer.files);
    };
  }

  offerPlayback() {
    const { player } = this;
    const play = find(".play", this.root);
    play.onclick = () => (player.paused ? reporting(this.root, () => player.play()) : player.pause());
    player.onplay = () => (play.ariaLabel = "Pause");
    player.onpause = player.onemptied = () => (play.ariaLabel = "Play");
    player.oncanplay = () => (play.hidden = !this.file);
  }

  async record() {
    const recording = { chunks: [], peaks: [], microphone: null };
    const limit = Math.min(LONGEST_RECORDING_SECONDS, service.limits?.audio_seconds / 2 || Infinity);
    const onChunk = (chunk) => {
      const length = (recording.chunks.push(chunk) * chunk.length) / recording.microphone.rate;
      recording.peaks.push(peak(chunk, 32768));
      this.waveform.show(recording.peaks, { live: true });
      find(".caption span", this.root).textContent = seconds(length);
      if (length + 0.1 > limit) this.stop();
    };
    this.recording = recording;
    try {
      recording.microphone = await openMicrophone(onChunk, () => this.stop());
    } catch (error) {
      this.recording = null;
      throw error;
    }
    if (this.recording !== recording) return recording.microphone.close();
    this.set(null);
    this.root.classList.add("recording");
    find(".record", this.root).textContent = "Stop";
    find("bdi", this.root).textContent = "Recording…";
  }

  stop() {
    const { chunks, microphone } = this.recording ?? {};
    this.recording = null;
    this.player.pause();
    if (!microphone) return;
    microphone.close();
    this.root.classList.remove("recording");
    find(".record", this.root).textContent = "Record";
    this.set(asWav(chunks, microphone.rate));
  }

  set(file) {
    const { root, player } = this;
    this.file = file;
    root.classList.toggle("filled", Boolean(file));
    find("bdi", root).textContent = file?.name ?? "";
    find(".caption span", root).textContent = find(".problem", root).textContent = "";
    find(".empty", root).textContent = file ? "" : "Record, or drop a file here";
    find(".play", root).hidden = find(".channel", root).hidden = true;
    find(".channel select", root).replaceChildren();
    this.waveform.show([]);
    player.pause();
    URL.revokeObjectURL(player.src);
    if (file) {
      player.src = URL.createObjectURL(file);
      this.draw(file);
    }
    this.onChange();
  }

  async draw(file) {
    const audio = await decodeForDrawing(file);
    if (file !== this.file) return;
    // The service reads more formats than browsers do, so the file may still be good.
    if (!audio) return void (find(".empty", this.root).textContent = "No preview of this file");
    const { channel = 0 } = this.channelAs("channel");
    const samples = audio.getChannelData(Math.min(channel, audio.numberOfChannels - 1));
    const step = DRAWN_RATE / 100;
    const count = Math.ceil(samples.length / step);
    this.waveform.show(
      Array.from({ length: count }, (_, at) => peak(samples.subarray(at * step, (at + 1) * step))),
    );
    find(".caption span", this.root).textContent = seconds(audio.duration);
  }
}

async function decodeForDrawing(file) {
  if (file.size > LARGEST_DRAWN_BYTES) return null;
  try {
    return await new OfflineAudioContext(1, 1, DRAWN_RATE).decodeAudioData(await file.arrayBuffer());
  } catch {
    return null;
  }
}
