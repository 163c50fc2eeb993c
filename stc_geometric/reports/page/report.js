"use strict";

const edges = JSON.parse(document.getElementById("edges").textContent);
const degree = [];
for (const joint of edges.flat()) degree[joint] = (degree[joint] ?? 0) + 1;
// The points of a face all join the nose. Those edges are no bones.
const bones = edges.filter(([a, b]) => Math.max(degree[a], degree[b]) < 20 || Math.min(degree[a], degree[b]) > 1);
const COLD = [92, 106, 128], HOT = [213, 48, 29], PALE = [140, 152, 170];

// Draws one frame of a figure. Its values are right, up and, in 3D, towards the viewer.
function draw(canvas, scene, values, heat, base, turn) {
  const ratio = devicePixelRatio, width = canvas.clientWidth, height = canvas.clientHeight;
  canvas.width = width * ratio;
  canvas.height = height * ratio;
  const pen = canvas.getContext("2d");
  pen.setTransform(ratio, 0, 0, ratio, canvas.width / 2, canvas.height / 2);
  pen.lineCap = "round";

  const [across, tall, deep = 0] = scene.extent, axes = scene.extent.length;
  const cos = Math.cos(turn), sin = Math.sin(turn);
  const wide = Math.abs(across * cos) + Math.abs(deep * sin);
  const scale = Math.min((width - 24) / Math.max(wide, 1), (height - 24) / Math.max(tall, 1));
  const points = [];
  for (let at = 0; at < values.length; at += axes) {
    const [x, y, z = 0] = values.slice(at, at + axes);
    points.push(x === null ? null : [(x * cos + z * sin) * scale, -y * scale]);
  }

  const joints = points.length / scene.people.length, thin = joints > 40 ? 0.55 : 1;
  const colour = (share) => `rgb(${base.map((value, i) => value + (HOT[i] - value) * Math.min(1.5 * share, 1))})`;
  pen.lineWidth = 2.6 * thin;
  for (let first = 0; first < points.length; first += joints) {
    for (const [a, b] of bones) {
      if (!points[first + a] || !points[first + b]) continue;
      pen.strokeStyle = colour(Math.min(heat[first + a] ?? 0, heat[first + b] ?? 0));
      pen.beginPath();
      pen.moveTo(...points[first + a]);
      pen.lineTo(...points[first + b]);
      pen.stroke();
    }
  }
  for (const joint of [...points.keys()].sort((a, b) => (heat[a] ?? 0) - (heat[b] ?? 0))) {
    if (!points[joint]) continue;
    pen.fillStyle = colour(heat[joint] ?? 0);
    pen.beginPath();
    pen.arc(...points[joint], (2.4 + 4 * (heat[joint] ?? 0)) * thin, 0, 2 * Math.PI);
    pen.fill();
  }
  if (scene.people.length < 2) return;
  pen.fillStyle = colour(0);
  pen.font = "11px system-ui, sans-serif";
  scene.people.forEach((slot, index) => {
    const [top] = points.slice(index * joints, (index + 1) * joints).filter(Boolean).sort((a, b) => a[1] - b[1]);
    if (top) pen.fillText(slot, top[0] + 8, top[1] + 2);
  });
}

function setUpPlayer(card) {
  const scene = JSON.parse(card.querySelector("script").textContent);
  const canvases = card.querySelectorAll("canvas");
  const [button, slider, counter] = ["button", "input", "output"].map((tag) => card.querySelector(`.controls ${tag}`));
  const inSpace = scene.extent.length === 3;
  let turn = inSpace ? 0.45 : 0, request = null;

  function show() {
    const step = slider.valueAsNumber;
    canvases.forEach((canvas, index) =>
      draw(canvas, scene, scene.figures[index][step], (!index && scene.heat) || [], index ? PALE : COLD, turn));
    counter.value = `frame ${scene.first + scene.frames[step]}`;
  }
  function stepAt(frame) {
    return scene.frames.findLastIndex((shown) => shown <= frame);
  }
  function pause() {
    cancelAnimationFrame(request);
    request = null;
    button.textContent = "Play";
  }
  function play() {
    const from = scene.frames[slider.valueAsNumber], began = performance.now();
    button.textContent = "Pause";
    (function tick() {
      const step = stepAt((from + ((performance.now() - began) / 1000) * scene.fps) % scene.length);
      if (step !== slider.valueAsNumber) {
        slider.value = step;
        show();
      }
      request = requestAnimationFrame(tick);
    })();
  }

  button.disabled = slider.disabled = scene.frames.length < 2;
  button.onclick = () => (request === null ? play() : pause());
  slider.oninput = () => { pause(); show(); };
  for (const canvas of inSpace ? canvases : []) {
    canvas.className = "turns";
    canvas.title = "Drag to turn";
    canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
    canvas.onpointermove = (event) => {
      if (!canvas.hasPointerCapture(event.pointerId)) return;
      turn += event.movementX / 80;
      show();
    };
  }
  slider.value = stepAt(scene.poster);
  new ResizeObserver(show).observe(canvases[0]);
}

function setUpSorting(table) {
  const headings = [...table.tHead.rows[0].cells], body = table.tBodies[0];
  headings.forEach((heading, column) => {
    heading.onclick = () => {
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      const value = (row) => Number(row.cells[column].dataset.value);
      const byName = (a, b) => sign * a.cells[0].textContent.localeCompare(b.cells[0].textContent, "en", { numeric: true });
      const byValue = (a, b) => isNaN(value(a)) - isNaN(value(b)) || sign * (value(a) - value(b)) || 0;
      body.append(...[...body.rows].sort(column ? byValue : byName));
    };
  });
}

function setUpTips(matrix) {
  const tip = document.getElementById("tip");
  matrix.onpointerleave = () => { tip.hidden = true; };
  matrix.onpointermove = ({ target, clientX, clientY }) => {
    tip.hidden = !target.matches(".right, .wrong");
    if (tip.hidden) return;
    const [truth, answer] = [target.parentNode.cells[0], matrix.rows[0].cells[target.cellIndex]];
    tip.textContent = `${truth.textContent} taken for ${answer.textContent}: ${target.textContent}`;
    tip.style.left = `${Math.min(clientX + 12, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${clientY + 16}px`;
  };
}

document.querySelectorAll(".case:has(canvas)").forEach(setUpPlayer);
document.querySelectorAll(".sortable").forEach(setUpSorting);
document.querySelectorAll(".matrix").forEach(setUpTips);
