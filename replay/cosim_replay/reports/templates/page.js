"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const sections = [...document.querySelectorAll(".run")];
const PLAY_FRAME_MS = 50;
const PLAY_STEPS = 300;

function bytesOf(base64) {
  return Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
}

function colourOf(celsius) {
  const share = (celsius - data.lowC) / (data.highC - data.lowC);
  return data.colours[Math.round(share * (data.colours.length - 1))];
}

function dotOn(block) {
  const [x, y, width, height] = ["x", "y", "width", "height"].map((key) => block[key].baseVal.value);
  const radius = Math.min(width, height) / 9;
  return `M${x + width / 2} ${y + height / 2 - radius}a${radius} ${radius} 0 1 0 0.1 0z`;
}

function connect(section, run) {
  const slider = section.querySelector("input");
  const play = section.querySelector(".play");
  const axes = section.querySelector(".axes");
  const dies = [...section.querySelectorAll("figure")];
  const blockCount = section.querySelectorAll("figure rect").length;
  const temperatures = new DataView(bytesOf(run.temperatures).buffer);
  const asleepPercent = bytesOf(run.asleepPercent);
  const lastMs = run.endsMs.at(-1);

  // Returns the hottest block. `at` is the place of the die's first value.
  function paint(die, at) {
    let hottest = { celsius: -Infinity };
    let dots = "";
    die.querySelectorAll("rect").forEach((block, index) => {
      const steps = temperatures.getUint16(2 * (at + index), true);
      if (steps === data.noValue) {
        block.setAttribute("fill", data.blank);
        return;
      }
      const celsius = data.lowC + steps * data.stepK;
      const asleep = asleepPercent[at + index] ?? 0;
      const name = block.dataset.name;
      block.setAttribute("fill", colourOf(celsius));
      block.firstChild.textContent =
        `${name}: ${celsius.toFixed(2)} °C` + (asleep ? `, asleep ${asleep} % of the time` : "");
      if (asleep >= 50) dots += dotOn(block);
      if (celsius > hottest.celsius) hottest = { celsius, name };
    });
    die.querySelector("path").setAttribute("d", dots);
    die.querySelector("span").textContent = hottest.name ? `${hottest.celsius.toFixed(1)} °C` : "";
    return hottest;
  }

  function show(frame) {
    let at = frame * blockCount;
    let hottest = { celsius: -Infinity };
    for (const die of dies) {
      const own = paint(die, at);
      if (own.celsius > hottest.celsius) hottest = own;
      at += die.querySelectorAll("rect").length;
    }
    const time = run.endsMs[frame].toLocaleString("en");
    slider.value = frame;
    axes.firstChild.style.left = `${(100 * run.endsMs[frame]) / lastMs}%`;
    section.querySelector("output").textContent =
      `${time} ms: peak ${hottest.celsius.toFixed(2)} °C in ${hottest.name}`;
  }

  let timer = null;
  function advance() {
    const stride = Math.ceil(run.endsMs.length / PLAY_STEPS);
    show((slider.valueAsNumber + stride) % run.endsMs.length);
  }
  play.addEventListener("click", () => {
    timer = timer ? clearInterval(timer) : setInterval(advance, PLAY_FRAME_MS);
    play.textContent = timer ? "Pause" : "Play";
  });
  slider.addEventListener("input", () => show(slider.valueAsNumber));
  axes.addEventListener("click", (event) => {
    const box = axes.getBoundingClientRect();
    const ms = Math.min((event.clientX - box.left) / box.width, 1) * lastMs;
    show(run.endsMs.findIndex((end) => end >= ms));
  });
  show(run.hottestFrame);
}

sections
  .filter((section) => section.querySelector("input"))
  .forEach((section, index) => connect(section, data.runs[index]));

document.getElementById("choice")?.addEventListener("change", (event) => {
  sections.forEach((section, index) => (section.hidden = index !== event.target.selectedIndex));
});
