// Enrolling, listing and removing speakers.

import { call } from "./api.js";
import { Clip } from "./clip.js";
import { ask, button, find, html, onSubmit, reporting, showNotes } from "./dom.js";
import { counted, seconds } from "./words.js";

const named = (name) => html("bdi", {}, name);

const inWords = (message) => message.replace(/^audio\b/, "the recording");

const holdings = (speaker) =>
  `${counted(speaker.recordings, "recording")}, ${seconds(speaker.seconds)} of speech`;

/** Resolves to the speaker, or to null if the user backs out of a question. */
async function enrol(fields) {
  try {
    return await call("POST", "v1/speakers", fields);
  } catch (error) {
    if (error.code === "speaker_exists") {
      const mode = await ask(
        [named(fields.name), " is already enrolled"],
        "Adding a recording from another day makes brevox surer. Replacing erases the earlier ones.",
        { add: "Add to it", replace: "Replace it" },
      );
      return mode ? enrol({ ...fields, mode }) : null;
    }
    if (error.code === "contradicting_recording") {
      const force = await ask(
        ["This does not sound like ", named(fields.name)],
        "If it is someone else and you add it, both people may pass under this name.",
        { true: "Add it anyway" },
      );
      return force ? enrol({ ...fields, force }) : null;
    }
    throw error;
  }
}

/** Returns what refreshes the list. */
export function setUpSpeakers() {
  const [form, roster] = [find("#enrol-form"), find("#roster")];
  const [nameField, success, search] = [find("input", form), find(".success"), find("input", roster)];
  const clip = new Clip(find("#enrol-clip"), forget);
  let shown = "";

  function forget() {
    success.replaceChildren();
    showNotes(form, []);
  }

  async function remove(name) {
    const title = ["Remove ", named(name), "?"];
    if (!(await ask(title, "All that is kept of this voice is erased.", { yes: "Remove" }))) return;
    await call("DELETE", "v1/speakers", { name });
    forget();
    await load();
    find("h2", roster).focus();
  }

  const row = (speaker) =>
    html(
      "li",
      {},
      html("span", { class: "initial", "aria-hidden": "true" }, [...speaker.name][0]),
      html("div", {}, named(speaker.name), html("p", { class: "hint" }, holdings(speaker))),
      button("Remove", () => reporting(roster, () => remove(speaker.name)), {
        "aria-label": `Remove ${speaker.name}`,
      }),
    );

  async function load() {
    const name = search.value.trim();
    const { speakers, total } = await call("GET", "v1/speakers", name && { name });
    if (name !== search.value.trim()) return;
    // New rows would take the keyboard's focus away, so an unchanged list stays.
    if (shown !== JSON.stringify(speakers)) find("ul", roster).replaceChildren(...speakers.map(row));
    shown = JSON.stringify(speakers);
    if (!name) find(".count", roster).textContent = total ? total.toLocaleString("en") : "";
    search.parentElement.hidden = !name && total === speakers.length;
    const none = name ? "Nobody has that name." : "Nobody yet. Enrol a voice, then try Listen.";
    const more = total > speakers.length ? `These are the first ${speakers.length}.` : "";
    find(":scope > .hint", roster).textContent = total ? more : none;
  }

  const refresh = () => reporting(roster, load);
  search.oninput = refresh;
  onSubmit(form, async () => {
    const fields = { name: nameField.value.trim(), audio: clip.take(), ...clip.channelAs("channel") };
    const speaker = await enrol(fields).catch((error) => {
      clip.offerChannels(error, "audio");
      error.message = inWords(error.message);
      throw error;
    });
    if (!speaker) return;
    nameField.value = "";
    clip.set(null);
    success.replaceChildren(named(speaker.name), ` is enrolled with ${holdings(speaker)}.`);
    showNotes(form, speaker.warnings.map(inWords));
    await refresh();
  });
  return refresh;
}
