// Every page works without this script. It adds the keyboard, and keeps an open page honest.
const $ = (selector, within = document) => within.querySelector(selector);
const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
const on = (type, listener) => document.addEventListener(type, listener);
const isShown = (element) => element.getClientRects().length > 0;
const ARRIVALS_MS = 10_000;
const RECOVERY_MS = 2_000;

function tell(text, within = $("#status")) {
  $(".trouble")?.remove();
  const notice = Object.assign(document.createElement("p"), { className: "notice amber trouble", textContent: text });
  within?.prepend(notice);
  notice.scrollIntoView({ block: "nearest" });
  return notice;
}

// Arriving on a page, whole or through htmx

let listScroll = 0;
let listUpdatedAt = new Date();

const wide = matchMedia("(min-width: 48rem)");
const fitMenu = () => $(".menu")?.toggleAttribute("open", wide.matches);
wide.addEventListener("change", fitMenu);

function arrive() {
  fitMenu();
  const rows = $(".rows");
  if (!rows) return;
  const open = $("[aria-current]", rows);
  const inView = innerHeight - rows.getBoundingClientRect().top;
  const least = open ? open.offsetTop + open.offsetHeight - inView : 0;
  rows.scrollTop = Math.min(Math.max(listScroll, least), open?.offsetTop ?? Infinity);
}
arrive();

on("htmx:beforeSwap", ({ detail }) => {
  listScroll = $(".rows")?.scrollTop ?? 0;
  // A refusal is a whole page, and says more than this script could.
  const isRefusal = detail.xhr.status >= 400 && detail.xhr.status < 500 && !detail.shouldSwap;
  if (detail.boosted && isRefusal) Object.assign(detail, { shouldSwap: true, isError: false, target: document.body });
});

on("htmx:afterSwap", ({ detail }) => {
  const opener = detail.requestConfig.elt;
  if (detail.target !== document.body && detail.target.id !== "pane") return;
  if (opener.matches("[data-row]") && opener.isConnected) {
    for (const row of $$("[data-row]")) row === opener ? row.setAttribute("aria-current", "true") : row.removeAttribute("aria-current");
  }
  $(".trouble")?.remove();
  scrollTo(0, 0);
  arrive();
  // The heading and never a button, so that a stray key cannot decide what nobody has read.
  ($("main [autofocus]") ?? $("#heading"))?.focus({ preventScroll: true });
});

// When an answer does not come

async function recover(form) {
  const typed = $$("textarea[id]").map(({ id, value }) => [id, value]);
  tell("The answer was lost, so your decision may have been saved. Checking…", form).setAttribute("role", "alert");
  while (form.isConnected && !(await fetch(form.dataset.reload).then((answer) => answer.status < 500, () => false))) {
    await new Promise((resolve) => setTimeout(resolve, RECOVERY_MS));
  }
  if (!form.isConnected) return;
  const link = Object.assign(document.createElement("a"), { href: form.dataset.reload, hidden: true });
  link.setAttribute("hx-boost", "true");
  link.addEventListener("htmx:afterRequest", () => {
    for (const [id, value] of typed) if (value && $(`#${id}`)) $(`#${id}`).value = value;
  });
  $("main").append(link);
  htmx.process(link);
  link.click();
}

for (const type of ["htmx:sendError", "htmx:timeout", "htmx:responseError"]) {
  on(type, ({ detail: { elt, requestConfig } }) => {
    if (elt.dataset.reload) recover(elt);
    else if (requestConfig.verb !== "get") tell("No answer came, so that may or may not have been saved. Reload the page to see.");
    else if (requestConfig.boosted) tell("That could not be loaded. Check your connection and try again.");
  });
}

// Keeping up to date, without moving anything that someone is reading or writing

on("htmx:beforeRequest", (event) => {
  const { elt } = event.detail;
  const isWriting = $$("textarea", elt.closest("article") ?? elt).some((field) => field.value || field === document.activeElement);
  if (elt.matches("[data-poll]") && (document.hidden || isWriting)) event.preventDefault();
});

async function countArrivals() {
  const list = $("[data-arrivals]");
  if (!list || document.hidden) return;
  const options = { redirect: "error", signal: AbortSignal.timeout(ARRIVALS_MS) };
  const counts = await fetch(list.dataset.arrivals, options).then((answer) => answer.json()).catch(() => null);
  $(".offline", list).hidden = counts !== null;
  $(".offline time", list).textContent = listUpdatedAt.toLocaleTimeString([], { hour: "2-digit", minute: "2-digit", timeZoneName: "short" });
  if (!counts) return;
  listUpdatedAt = new Date();
  for (const count of $$("[data-count]")) count.textContent = counts[count.dataset.count] ?? "";
  $(".arrivals", list).hidden = !counts.new;
}
setInterval(countArrivals, ARRIVALS_MS);
on("visibilitychange", countArrivals);

// The keyboard

const usesSingleKeys = () => localStorage.getItem("single-keys") !== "off";

function showShortcuts() {
  $("#single-keys").checked = usesSingleKeys();
  $("#shortcuts").showModal();
}

function moveBy(step) {
  const rows = $$("[data-row]").filter(isShown);
  const focused = rows.indexOf(document.activeElement);
  const from = focused >= 0 ? focused : rows.findIndex((row) => row.hasAttribute("aria-current"));
  rows[Math.min(Math.max(from + step, 0), rows.length - 1)]?.focus();
}

function begin(key) {
  const control = $(`main [data-key="${key}"]`);
  if (!control || !isShown(control.closest(".decision"))) return;
  if (control.matches("a")) return control.click();
  control.closest("details")?.setAttribute("open", "");
  control.focus();
  control.closest(".decision").scrollIntoView({ block: "nearest" });
}

function leave(target) {
  const step = target.closest("[data-step]");
  if (target.matches("main form :is(input, textarea, select)") && $("[data-escape]")) return $("#heading").focus();
  if ($("[data-escape]")) return $("[data-escape]").click();
  step?.closest("details")?.removeAttribute("open");
  if (step) $("#heading").focus();
  else if (target.matches('[type="search"], input[name="q"]')) target.blur();
}

const singleKeys = {
  j: () => moveBy(1),
  k: () => moveBy(-1),
  a: () => begin("a"),
  d: () => begin("d"),
  e: () => begin("e"),
  "/": () => $$('[type="search"], input[name="q"]').find(isShown)?.focus(),
  "?": showShortcuts,
};

on("keydown", (event) => {
  const { key, target } = event;
  if (event.isComposing || event.repeat || !$("#shortcuts") || $("dialog[open]")) return;
  const step = target.closest("[data-step]");
  if (key === "Enter" && (event.ctrlKey || event.metaKey) && step) {
    event.preventDefault();
    step.requestSubmit(target.matches("button") ? target : $("button", step));
  } else if (key === "Escape") {
    leave(target);
  } else if (key in singleKeys && usesSingleKeys() && !(event.ctrlKey || event.metaKey || event.altKey)) {
    if (target.matches("input, textarea, select")) return;
    event.preventDefault();
    singleKeys[key]();
  }
});

on("click", (event) => {
  // The second half of a double click may land on the next item's button.
  if (event.detail > 1 && event.target.closest("[data-step] button")) event.preventDefault();
  if (event.target.closest('[data-key="?"]')) showShortcuts();
  if (event.target.closest("[data-close]")) event.target.closest("dialog").close();
});

on("change", ({ target }) => {
  if (target.id === "single-keys") localStorage.setItem("single-keys", target.checked ? "on" : "off");
});
