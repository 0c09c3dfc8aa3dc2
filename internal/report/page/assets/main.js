// Puts the page together.

const started = attempts.At.length + waits.At.length > 0;
const timeline = started ? new Timeline($("timeline")) : null;
if (timeline) listenTo(timeline);
const plot = new Plot($("plot"));

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  $("theme").textContent = dark ? "Light theme" : "Dark theme";
  $("theme").onclick = () => setTheme(!dark);
  plot.draw();
  if (timeline) {
    $("legend").replaceChildren(...legend());
    timeline.redraw();
  }
}

const systemDark = matchMedia("(prefers-color-scheme: dark)");
systemDark.onchange = () => setTheme(systemDark.matches);
setTheme(systemDark.matches);
addEventListener("scroll", hideTip);

showHeader();
showFailures();
showPending();
showStages();
showResults(plot);
showTasks();
showHistograms();
showSlowest();
showTimers();
if (!timeline) {
  $("chart").replaceChildren(empty("No task has started."));
  $("zoom").hidden = $("spread").hidden = true;
}
