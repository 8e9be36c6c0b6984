/** The page's script. The server draws everything. This keeps the page current, and sends its actions. */

import { enableActions } from './actions.ts';
import { enableFields } from './fields.ts';
import { keepCurrent } from './live.ts';
import { showKeptNotice } from './messages.ts';
import { enableTicks } from './ticks.ts';

const { address } = (document.getElementById('main') as HTMLElement).dataset;
if (address) history.replaceState(history.state, '', address);

enableActions();
enableFields();
enableTicks();
showKeptNotice();
keepCurrent();

const readOut = ({ target }: Event): void => {
  const mark = target instanceof Element ? target.closest('.plot a') : null;
  const readout = mark?.closest('.chart')?.querySelector('.readout');
  if (mark && readout) readout.textContent = mark.getAttribute('aria-label');
};
document.addEventListener('pointerover', readOut);
document.addEventListener('focusin', readOut);

// The question is read first, and one Tab then reaches its answer.
if (new URLSearchParams(location.search).get('view') === 'confirmation') {
  const title = Object.assign(document.getElementById('title') as HTMLElement, { tabIndex: -1 });
  title.focus();
}

const [canvas, centre] = [document.querySelector('.canvas'), document.querySelector('.node.centre')];
if (canvas && centre) canvas.scrollLeft = centre.getBoundingClientRect().left - canvas.clientWidth / 3;
