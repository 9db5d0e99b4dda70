// Zooms and moves an image and its heat map together, and fades the map into the image.
export function connect(viewer) {
  const frames = [...viewer.querySelectorAll(".frame")];
  const [zoom, opacity] = viewer.querySelectorAll("input");

  // The map lies over a copy of the image, which the page need not carry twice.
  const [image, map] = viewer.querySelectorAll("img");
  map.before(Object.assign(image.cloneNode(), { alt: "" }));
  const shape = () => viewer.style.setProperty("--shape", image.naturalWidth / image.naturalHeight);
  if (image.naturalWidth) shape();
  else image.addEventListener("load", shape);

  function apply(input, property, value) {
    viewer.style.setProperty(property, value);
    input.ariaValueText = input.nextElementSibling.textContent = input.value + input.dataset.unit;
  }

  zoom.addEventListener("input", () => {
    const [first] = frames;
    const x = (first.scrollLeft + first.clientWidth / 2) / first.scrollWidth;
    const y = (first.scrollTop + first.clientHeight / 2) / first.scrollHeight;
    apply(zoom, "--zoom", zoom.value);
    for (const frame of frames) {
      frame.scrollTo(x * frame.scrollWidth - frame.clientWidth / 2, y * frame.scrollHeight - frame.clientHeight / 2);
    }
  });
  opacity.addEventListener("input", () => apply(opacity, "--opacity", opacity.value / 100));

  // Only the frame in use leads. If each followed the other, they would stop a finger's scrolling.
  let leader;
  for (const frame of frames) {
    for (const kind of ["pointerdown", "wheel", "keydown"]) {
      frame.addEventListener(kind, () => (leader = frame), { passive: true });
    }
    frame.addEventListener("scroll", () => {
      if (frame === leader) frames.find((other) => other !== frame).scrollTo(frame.scrollLeft, frame.scrollTop);
    });
    frame.addEventListener("pointermove", (event) => {
      if (event.pointerType === "mouse" && event.buttons === 1) frame.scrollBy(-event.movementX, -event.movementY);
    });
  }
}
