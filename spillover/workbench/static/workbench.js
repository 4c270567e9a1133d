// What every screen needs: its charts drawn, and the behaviour that `data-` attributes ask for.

async function draw(element) {
  const spec = JSON.parse(element.dataset.spec);
  const fitted = { ...spec, width: "container", autosize: { type: "fit-x", contains: "padding" } };
  const { view } = await vegaEmbed(element, fitted, {
    actions: false,
    renderer: "svg",
    // The content security policy allows neither compiled expressions nor injected styles.
    ast: true,
    defaultStyle: false,
    tooltip: { disableDefaultStyle: true },
  });
  element.view = view;
  element.classList.add("drawn");
  element.dispatchEvent(new Event("drawn"));
}

document.querySelectorAll(".chart").forEach(draw);

// On a phone the screens' names scroll sideways.
document.querySelector(".side [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });

document.addEventListener("change", ({ target }) => target.matches("[data-submit]") && target.form.requestSubmit());
document.addEventListener("click", ({ target }) => target.matches("[data-back]") && history.back());

// A form that may take a while says so, and cannot be sent twice.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  if (form.ariaBusy) return event.preventDefault();
  form.ariaBusy = "true";
  event.submitter?.classList.add("busy");
});
window.addEventListener("pageshow", () => {
  document.querySelectorAll("[aria-busy]").forEach((form) => (form.ariaBusy = null));
  document.querySelectorAll(".busy").forEach((button) => button.classList.remove("busy"));
});
