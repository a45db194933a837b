import { call, service } from "./api.js";
import { setUpCompare } from "./compare.js";
import { find, reporting } from "./dom.js";
import { setUpIdentify } from "./identify.js";
import { setUpListen } from "./listen.js";
import { setUpSpeakers } from "./speakers.js";

for (const holder of document.querySelectorAll("[data-strictness]")) {
  holder.replaceWith(find("#strictness-template").content.cloneNode(true));
}
// A file that misses its target would otherwise replace the page.
for (const kind of ["dragover", "drop"]) addEventListener(kind, (event) => event.preventDefault());

setUpCompare();
setUpIdentify();
const refreshers = { speakers: setUpSpeakers(), listen: setUpListen() };

function showView() {
  const views = [...document.querySelectorAll("[data-view]")];
  const shown = views.find((view) => `#${view.dataset.view}` === location.hash) ?? views[0];
  for (const view of views) {
    view.hidden = view !== shown;
    const link = find(`nav [href="#${view.dataset.view}"]`);
    link.ariaCurrent = view.hidden ? null : "page";
    if (!view.hidden) document.title = `${link.textContent} · brevox`;
  }
  refreshers[shown.dataset.view]?.();
  return shown;
}

addEventListener("hashchange", () => find("h1", showView()).focus());
showView();
reporting(find("main"), async () => {
  const { version, model, limits } = await call("GET", "v1/info");
  service.limits = limits;
  find("#about").textContent = `brevox ${version}, model “${model}”`;
});
