/** Keeps a page live. It leaves alone one on which the reader is typing, selecting or ticking, and keeps focus and scroll. */
export const SCRIPT = /* js */ `
const main = document.querySelector('main');
const pulse = document.querySelector('#pulse');
const idle = pulse.textContent;
const all = (selector) => [...main.querySelectorAll(selector)];
const FOCUSABLE = 'a, button, input, select, summary';
let pressed = false;
addEventListener('pointerdown', () => { pressed = true; });
for (const type of ['pointerup', 'pointercancel']) addEventListener(type, () => { pressed = false; });

const isBusy = () =>
  document.hidden || pressed || String(getSelection()) !== '' || document.activeElement.matches('input') ||
  all('input').some((input) => input.checked || input.value !== input.defaultValue);

async function refresh() {
  if (main.dataset.live !== 'true') return;
  try {
    if (!isBusy()) {
      const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), 'text/html');
      const fresh = page.querySelector('main').childNodes;
      if (!isBusy()) {
        const focused = all(FOCUSABLE).indexOf(document.activeElement);
        const scrolled = all('.scroll, pre').map((box) => box.scrollLeft);
        main.replaceChildren(...fresh);
        all(FOCUSABLE)[focused]?.focus({ preventScroll: true });
        all('.scroll, pre').forEach((box, index) => { box.scrollLeft = scrolled[index] ?? 0; });
      }
      pulse.textContent = idle;
      pulse.className = '';
    }
  } catch {
    pulse.textContent = 'Not connected';
    pulse.className = 'lost';
  }
  setTimeout(refresh, 2000);
}
setTimeout(refresh, 2000);

addEventListener('change', ({ target }) => {
  if (target.matches('[data-all]')) for (const box of all('input[name=id][type=checkbox]')) box.checked = target.checked;
});
// Actions carry their values in the URL.
addEventListener('submit', ({ target }) => {
  if (target.method !== 'post' || !target.elements.when) return;
  const url = new URL(target.action);
  url.searchParams.set('when', target.elements.when.value);
  target.action = url;
});
`;
