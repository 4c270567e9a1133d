// The Cut-off screen's slider. It shows figures that came with the page, and computes none.

const slider = document.querySelector("#slider");
const points = document.querySelectorAll("template[data-cutoff]");

function moveMarkers() {
  const approved = Number(points[slider.value].dataset.approved);
  document.querySelectorAll(".chart.drawn").forEach(({ view }) => view.signal("approved", approved).runAsync());
}

function show() {
  const { content, dataset } = points[slider.value];
  const [tiles, table] = content.cloneNode(true).children;
  const sets = document.querySelector("#sets");
  document.querySelector("#tiles").replaceChildren(tiles);
  sets.replaceChildren(sets.tHead, ...table.tBodies);
  document.querySelector("#terms").cutoff.value = dataset.cutoff;
  slider.ariaValueText = `${dataset.cutoff}%`;
  moveMarkers();
}

function keepInAddress() {
  const address = new URL(location);
  address.searchParams.set("cutoff", points[slider.value].dataset.cutoff);
  history.replaceState(null, "", address);
}

slider?.addEventListener("input", show);
slider?.addEventListener("change", keepInAddress);
document.querySelectorAll(".chart").forEach((chart) => chart.addEventListener("drawn", moveMarkers));
document.querySelectorAll("[data-place]").forEach((button) =>
  button.addEventListener("click", () => {
    slider.value = button.dataset.place;
    show();
    keepInAddress();
  }),
);
