// Two clips in, a verdict out.

import { call } from "./api.js";
import { balance } from "./charts.js";
import { Clip } from "./clip.js";
import { find, html, onSubmit, reveal, showNotes } from "./dom.js";
import { evidence, percent, seconds, signed } from "./words.js";

const HEADLINES = {
  same: "Same speaker",
  different: "Different speakers",
  inconclusive: "Not enough to say",
};

export function setUpCompare() {
  const [form, panel] = [find("#compare-form"), find("#verdict")];
  const showBalance = balance(find(".balance", panel));
  const clear = () => (panel.hidden = true);
  const known = new Clip(find("#known-clip"), clear);
  const questioned = new Clip(find("#test-clip"), clear);
  form.max_error.onchange = () => panel.hidden || form.requestSubmit();

  onSubmit(form, async () => {
    const [enrol, test] = [known.take(), questioned.take()];
    clear();
    const chosen = () => ({ ...known.channelAs("enrol_channel"), ...questioned.channelAs("channel") });
    const channels = chosen();
    const fields = { enrol, test, max_error: form.max_error.value, ...channels };
    const result = await call("POST", "v1/verify", fields)
      .catch((error) => {
        known.offerChannels(error, "enrol");
        questioned.offerChannels(error, "test");
        error.message = error.message.replace(/^enrol:/, `${known.title}:`);
        error.message = error.message.replace(/^test:/, `${questioned.title}:`);
        throw error;
      });
    if (enrol !== known.file || test !== questioned.file) return;
    if (JSON.stringify(channels) !== JSON.stringify(chosen())) return;
    panel.dataset.decision = result.decision;
    find(".headline", panel).textContent = HEADLINES[result.decision];
    find(".evidence", panel).textContent = evidence(result.llr);
    showNotes(panel, [result.advice?.text, ...result.warnings]);
    const facts = {
      "Chance of one speaker, from even odds": percent(result.probability),
      "Speech in the known voice": seconds(result.enrol_seconds),
      "Speech in question": seconds(result.test_seconds),
      "Log-likelihood ratio": signed(result.llr),
    };
    find(".facts", panel).replaceChildren(
      ...Object.entries(facts).map(([name, value]) =>
        html("div", {}, html("dt", {}, name), html("dd", {}, value)),
      ),
    );
    reveal(panel);
    showBalance(result);
  });
}
