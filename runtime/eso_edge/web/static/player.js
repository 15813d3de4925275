// Ties each bout's picture to its player. It listens on the document, so cards may come and go.

document.addEventListener("click", (event) => {
  const figure = event.target.closest(".bout figure");
  if (!figure) return;
  const audio = figure.closest(".bout").querySelector("audio");
  const box = figure.getBoundingClientRect();
  audio.currentTime = ((event.clientX - box.left) / box.width) * audio.dataset.seconds;
  audio.play();
});

function movePlayhead(audio, playhead) {
  playhead.hidden = audio.ended;
  playhead.style.left = `${(100 * audio.currentTime) / audio.dataset.seconds}%`;
  if (!audio.paused) requestAnimationFrame(() => movePlayhead(audio, playhead));
}

function onPlay(event) {
  const audio = event.target;
  for (const other of document.querySelectorAll("audio")) {
    if (other !== audio) other.pause();
  }
  const playhead = audio.closest(".bout").querySelector(".playhead");
  if (playhead) movePlayhead(audio, playhead);
}

// The event does not bubble, so it is caught on its way down.
document.addEventListener("play", onPlay, { capture: true });
