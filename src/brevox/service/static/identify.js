// One clip in, the likeliest speakers out.

import { call } from "./api.js";
import { Clip } from "./clip.js";
import { find, html, onSubmit, reveal, showNotes } from "./dom.js";
import { counted, percent, seconds } from "./words.js";

function row(label, probability, kind = "") {
  const bar = html("span", { class: "bar" });
  bar.style.setProperty("--share", `${100 * probability}%`);
  const chance = html("span", {}, percent(probability));
  return html("li", { class: kind }, html("bdi", {}, label), chance, bar);
}

function headline({ decision, speaker }) {
  if (decision === "nobody") return ["Nobody it knows"];
  if (speaker === null) return ["Not enough to say"];
  return [decision === "identified" ? "This is " : "Perhaps ", html("bdi", {}, speaker)];
}

export function setUpIdentify() {
  const [form, panel] = [find("#identify-form"), find("#ranking")];
  const clip = new Clip(find("#identify-clip"), () => (panel.hidden = true));
  form.max_error.onchange = () => panel.hidden || form.requestSubmit();

  onSubmit(form, async () => {
    const audio = clip.take();
    panel.hidden = true;
    const fields = { audio, max_error: form.max_error.value, ...clip.channelAs("channel") };
    const result = await call("POST", "v1/identify", fields)
      .catch((error) => {
        clip.offerChannels(error, "audio");
        error.message = error.message.replace(/^audio\b/, "the recording");
        throw error;
      });
    if (audio !== clip.file || fields.channel !== clip.channelAs("channel").channel) return;
    const { decision, candidates, gallery_size: size } = result;
    panel.dataset.decision = { identified: "same", nobody: "different" }[decision] ?? decision;
    find(".headline", panel).replaceChildren(...headline(result));
    find(".evidence", panel).textContent =
      `From ${seconds(result.test_seconds)} of speech, among ${counted(size, "speaker")}.`;
    find("ol", panel).replaceChildren(
      ...candidates.map(({ name, probability }) => row(name, probability)),
      size > candidates.length ? row("Another enrolled speaker", result.others_probability, "nobody") : "",
      row("Someone who is not enrolled", result.nobody_probability, "nobody"),
    );
    showNotes(panel, result.warnings);
    reveal(panel);
  });
}
