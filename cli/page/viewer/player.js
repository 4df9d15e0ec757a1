// A video in the viewer. It waits at the moment that matched, and a timeline marks the other matching moments.

import { fileFault, fileUrl, pictureUrl } from "../shared/api.js";
import { byId, fill, make } from "../shared/dom.js";
import { picture } from "../shared/frame.js";
import { clock } from "../shared/text.js";

const SAME_MOMENT_SECONDS = 0.1;
const CANNOT_PLAY =
  "This browser cannot play this video, so its moments are shown as pictures. Download it to watch it.";

/**
 * Adds a video to its frame. One that no search found (`isHit` is false) plays from its start.
 * Returns `showMatch`, which goes back to the frame's own moment, and `stop`.
 */
export function addPlayer(hit, frame, isHit) {
  const timeline = byId("timeline");
  const moments = [hit, ...(hit.moments ?? [])].sort((a, b) => a.time - b.time);
  const video = make("video", { controls: true, playsInline: true, preload: "metadata", hidden: true });
  const [track, note] = [
    make("div.track", { ariaHidden: true }),
    make("p.quiet", { role: "status", hidden: true }),
  ];

  // The boxes belong to the hit's own moment, so they show only there.
  const showTime = (time) => {
    const isAt = (moment) => video.paused && Math.abs(moment.time - time) < SAME_MOMENT_SECONDS;
    frame.classList.toggle("elsewhere", !isAt(hit));
    track.style.setProperty("--at", time / hit.duration);
    buttons.forEach((button, index) => (button.ariaCurrent = isAt(moments[index])));
  };
  const goTo = (moment) => {
    if (video.hidden) frame.children[1].replaceWith(picture(moment.id, "large"));
    video.currentTime = moment.time;
    showTime(moment.time);
  };
  const buttons = moments.map((moment) =>
    make(
      "button.moment",
      {
        ariaLabel: `Go to ${clock(moment.time)}`,
        "--shape": hit.width / hit.height,
        onclick: () => goTo(moment),
      },
      picture(moment.id, "small"),
      make("span", {}, clock(moment.time)),
    ),
  );
  const cannotPlay = async () => {
    video.hidden = true;
    fill(note, CANNOT_PLAY).hidden = Boolean(await fileFault(hit.id)); // then the codec is not to blame
  };

  video.onerror = cannotPlay;
  // A browser that knows only the sound's codec plays the sound, with no picture.
  video.onloadedmetadata = () => (video.videoWidth ? (video.hidden = false) : cannotPlay());
  video.ontimeupdate = video.onplay = video.onpause = () => showTime(video.currentTime);
  video.onpointerdown = (event) => {
    if (!frame.closest(".choosing-region")) event.stopPropagation(); // dragging its slider is no swipe
  };
  video.src = fileUrl(hit.id);
  video.poster = pictureUrl(hit.id, "large");
  if (isHit) video.currentTime = hit.time;
  frame.children[1].after(video); // it covers the large picture once it proves playable
  fill(
    track,
    moments.map((moment) => make("i", { "--at": moment.time / hit.duration })),
  );
  fill(timeline, isHit && [track, make("div.moments", {}, buttons)], note).hidden = false;
  showTime(hit.time);
  // The viewer may not be laid out until the next frame.
  requestAnimationFrame(() =>
    buttons[moments.indexOf(hit)].scrollIntoView({ block: "nearest", inline: "center" }),
  );

  return {
    showMatch() {
      video.pause();
      goTo(hit);
    },
    stop() {
      video.removeAttribute("src");
      video.load(); // ends its download
      fill(timeline).hidden = true;
    },
  };
}
