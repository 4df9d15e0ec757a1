// The first click of a double click often changes what lies under the pointer: it closes the viewer over the
// logo, or reorders the photos. The second click is dropped if it lands on another control.

let clicked;

function dropStrayClick(event) {
  const control = event.target.closest("a, button, label, summary, dialog");
  if (event.detail < 2) {
    clicked = control;
  } else if (control !== clicked) {
    event.preventDefault();
    event.stopPropagation();
  }
}

addEventListener("click", dropStrayClick, { capture: true });
