// Polls the console once a second, while the page is in view.

import { showDetail } from "./detail.js";
import { get } from "./dom.js";
import { setLayout, setUse } from "./map.js";
import { showLiveness, showOverview } from "./overview.js";
import "./search.js";

const REFRESH_MILLISECONDS = 1000;
let layout = { version: "" };

async function refresh() {
  let state = await get("state");
  if (state.layout !== layout.version) {
    layout = await get("layout");
    state = await get("state");
    setLayout(layout);
  }
  showOverview(state);
  // If nodes changed again in between, the colours belong to another layout.
  if (state.layout === layout.version) setUse(state.use);
}

addEventListener("hashchange", showDetail);
showDetail();
for (;;) {
  if (!document.hidden) {
    await refresh().catch((error) => showLiveness("Offline", "bad", `Cannot reach the console: ${error.message}`));
  }
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MILLISECONDS));
}
