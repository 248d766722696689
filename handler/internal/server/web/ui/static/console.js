// Every page works without this file. It adds what HTML cannot do by itself.

// After a form comes back, move to its first fault, or to the row that was added.
document.addEventListener("htmx:afterSettle", () => document.querySelector("[data-focus]")?.focus());

function sayUnreachable() {
  const notice = document.createElement("div");
  notice.className = "notice bad";
  notice.textContent = "Plangate cannot be reached. What you typed is still here; try again.";
  document.getElementById("alerts").replaceChildren(notice);
}
document.addEventListener("htmx:sendError", sayUnreachable);

// A gateway's error page must not take the place of a form.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.shouldSwap && !detail.serverResponse.includes('id="alerts"')) {
    detail.shouldSwap = false;
    sayUnreachable();
  }
});

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.contains(except)) menu.open = false;
  }
}
document.addEventListener("click", (event) => closeMenus(event.target));
document.addEventListener("keydown", (event) => event.key === "Escape" && closeMenus(null));

// A secret's control takes pasted lines, but Enter submits as it does elsewhere, rather than add an unseen one.
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && !event.shiftKey && event.target.matches("textarea.secret")) {
    event.preventDefault();
    event.target.form.requestSubmit();
  }
});

// A one-line control turns line breaks into spaces, which would spoil a script or a certificate unseen.
function takeLines(event, text) {
  const line = event.target;
  if (!line.matches("#form input[id]:not([type])")) return;
  event.preventDefault();
  const box = document.createElement("textarea");
  for (const { name, value } of line.attributes) box.setAttribute(name, value);
  box.className = "code";
  box.value = line.value;
  box.setRangeText(text, line.selectionStart, line.selectionEnd, "end");
  line.replaceWith(box);
  box.focus();
  box.dispatchEvent(new Event("input", { bubbles: true }));
}
document.addEventListener("paste", (event) => {
  const text = event.clipboardData.getData("text");
  if (text.trim().includes("\n")) takeLines(event, text);
});
document.addEventListener("keydown", (event) => event.key === "Enter" && event.shiftKey && takeLines(event, "\n"));

// Leaving a form that was typed into takes a confirmation, unless it has been saved or canceled.
let unsaved = false;
document.addEventListener("input", ({ target }) => (unsaved ||= target.closest("#form") !== null));
document.addEventListener("click", ({ target }) => (unsaved &&= !target.closest("#form > .row > a")));
document.addEventListener("htmx:beforeOnLoad", ({ detail }) => {
  if (detail.xhr.getResponseHeader("HX-Redirect")) unsaved = false;
});
addEventListener("beforeunload", (event) => {
  if (unsaved && document.querySelector("#form[data-saves]")) event.preventDefault();
});
