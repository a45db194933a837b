// The microphone, streamed to the service until it decides.

import { call, openSocket } from "./api.js";
import { curve } from "./charts.js";
import { find, html, reporting, sentence, showNotes } from "./dom.js";
import { openMicrophone } from "./microphone.js";
import { peak, Waveform } from "./waveform.js";
import { evidence, seconds } from "./words.js";

const HEADLINES = {
  listening: () => ["Listening…"],
  same: (name) => ["This is ", name],
  different: (name) => ["This is not ", name],
  inconclusive: () => ["Not enough to say"],
};

/** Returns what refreshes the choice of speakers. */
export function setUpListen() {
  const [form, panel] = [find("#listen-form"), find("#live")];
  const [start, search] = [find(".primary", form), find("[type=search]", form)];
  const showCurve = curve(find(".curve", panel));
  const meter = new Waveform(find(".meter", panel));
  const margin = () => Math.log(1 / form.max_error.value - 1);
  const say = (decision, headline, text) => {
    panel.dataset.decision = decision;
    find(".headline", panel).replaceChildren(...headline);
    find(".evidence", panel).textContent = text;
  };
  const resting = [".headline", ".evidence"].map((part) => find(part, panel).textContent);
  const reset = () => {
    say("", [resting[0]], resting[1]);
    showNotes(panel, []);
    showCurve([], margin());
  };
  let finish = null;

  function show(speaker, updates) {
    const update = updates.at(-1);
    const text = update.llr === null ? sentence(update.reason) : evidence(update.llr);
    if (update.done) say(update.decision, HEADLINES[update.decision](html("bdi", {}, speaker)), text);
    else find(".evidence", panel).textContent = text;
    if (update.done && update.llr !== null) {
      const took = `Decided on ${seconds(update.speech_seconds)} of speech.`;
      showNotes(panel, [update.decision === "inconclusive" ? update.reason : took, ...update.warnings]);
    }
    const isPastALine = update.llr > update.same_above || update.llr < update.different_below;
    if (!update.done) showNotes(panel, [isPastALine && update.llr !== null && update.reason]);
    showCurve(updates, margin());
  }

  async function listen() {
    const speaker = form.speaker.value;
    if (!speaker) throw new Error("Enrol someone under Speakers first.");
    let isStopped = false;
    finish = () => (isStopped = true);
    const [unsent, peaks, updates] = [[], [], []];
    let socket;
    const send = (message) =>
      socket?.readyState === WebSocket.OPEN ? socket.send(message) : unsent.push(message);
    const microphone = await openMicrophone(
      (chunk) => {
        send(chunk);
        peaks.push(peak(chunk, 32768));
        meter.show(peaks, { live: true });
      },
      () => finish?.(),
    );
    try {
      if (isStopped) return;
      finish = () => {
        microphone.close();
        send(JSON.stringify({ type: "finish" }));
      };
      reset();
      say("listening", HEADLINES.listening(), "Say anything, in your usual voice.");
      panel.scrollIntoView({ block: "nearest" });
      socket = openSocket("v1/stream");
      await new Promise((resolve, reject) => {
        const opening = { speaker, rate: microphone.rate, max_error: Number(form.max_error.value) };
        socket.onopen = () => [JSON.stringify(opening), ...unsent].forEach(send);
        socket.onclose = () => reject(new Error("The connection to the service was lost."));
        socket.onmessage = ({ data }) => {
          const message = JSON.parse(data);
          if (message.type === "error") return reject(new Error(message.detail));
          if (message.type !== "update") return;
          updates.push(message);
          show(speaker, updates);
          if (message.done) resolve();
        };
      });
    } catch (error) {
      reset();
      throw error;
    } finally {
      microphone.close();
      socket?.close();
      meter.show([]);
    }
  }

  function setRunning(isRunning) {
    start.textContent = isRunning ? "Stop listening" : "Start listening";
    start.classList.toggle("running", isRunning);
    form.speaker.disabled = form.max_error.disabled = search.disabled = isRunning;
  }

  form.onsubmit = async (event) => {
    event.preventDefault();
    if (finish) return finish();
    setRunning(true);
    await reporting(form, listen);
    finish = null;
    setRunning(false);
  };
  form.speaker.onchange = form.max_error.onchange = reset;
  addEventListener("hashchange", () => finish?.());
  reset();

  const refresh = () =>
    reporting(form, async () => {
      const wanted = search.value.trim();
      const { speakers, total } = await call("GET", "v1/speakers", wanted && { name: wanted });
      if (wanted !== search.value.trim()) return;
      const chosen = form.speaker.value;
      const options = speakers.map(({ name }) => new Option(name, name, false, name === chosen));
      const nobody = new Option(wanted ? "No such name" : "Nobody is enrolled", "");
      form.speaker.replaceChildren(...(total ? options : [nobody]));
      search.parentElement.hidden = !wanted && total === speakers.length;
    });
  search.oninput = refresh;
  return refresh;
}
