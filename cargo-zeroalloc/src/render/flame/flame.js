document.addEventListener("click", ({ target }) => {
  const graph = target.closest("svg.flame");
  if (!graph) return;
  const frames = [...graph.querySelectorAll(".frame")];
  const place = ({ dataset }) => ({ left: +dataset.left, width: +dataset.width });

  if (target.matches(".search")) {
    const wanted = prompt("Mark the frames whose names contain") ?? "";
    for (const frame of frames) {
      frame.classList.toggle("found", wanted !== "" && frame.dataset.name.includes(wanted));
    }
    return;
  }

  const view = place(target.closest(".frame") ?? frames[0]);
  for (const frame of frames) {
    const { left, width } = place(frame);
    const from = Math.max(left, view.left);
    const to = Math.min(left + width, view.left + view.width);
    frame.setAttribute("x", `${(100 * (from - view.left)) / view.width}%`);
    frame.setAttribute("width", `${(100 * Math.max(to - from, 0)) / view.width}%`);
  }
});
