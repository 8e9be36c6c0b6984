import { type Outcome, ZONE_HEADER } from '../src/protocol.ts';
import { showFieldError } from './fields.ts';
import { describeForeignAnswer, refresh, ZONE } from './live.ts';
import { keepNotice, notify } from './messages.ts';
import { forgetTicks, ticked } from './ticks.ts';
import { hasJustMoved } from './update.ts';

/** Servers refuse a longer address, and an action's values travel in that. */
const LONGEST_QUERY = 7000;

let isBusy = false;

export function enableActions(): void {
  document.addEventListener('click', onClick, { capture: true });
  document.addEventListener('submit', (event) => {
    const form = event.target as HTMLFormElement;
    if (form.getAttribute('method') !== 'post') return;
    event.preventDefault();
    const fields = new URLSearchParams([...new FormData(form)] as [string, string][]);
    void post(`${form.getAttribute('action')}&${fields}`, form);
  });
  addEventListener('pageshow', () => {
    isBusy = false;
  });
}

function onClick(event: MouseEvent): void {
  const control =
    event.target instanceof Element
      ? event.target.closest<HTMLElement>('[data-post], [method=post] button, [data-tick]')
      : null;
  if (!control) return;
  // `detail` counts the clicks of a double click, and is 0 for a key.
  const isMisaimed = event.detail > 0 && hasJustMoved();
  const isRepeated = event.detail > 1 && !control.dataset.tick;
  if (isMisaimed || isRepeated || control.ariaDisabled === 'true') {
    event.preventDefault();
    if (isMisaimed && !isRepeated)
      notify({ isRefusal: true, message: 'The page moved just before your click, so nothing was done.' });
  } else if (control.dataset.post) {
    const ticks = control.closest('[data-ticks]')
      ? ticked().map((reference) => `&operation=${encodeURIComponent(reference)}`)
      : [];
    void post(control.dataset.post + ticks.join(''));
  }
}

async function post(query: string, form?: HTMLFormElement): Promise<void> {
  if (isBusy)
    return notify({ isRefusal: true, message: 'The action before is still under way, so this one was not sent.' });
  if (query.length > LONGEST_QUERY)
    return notify({
      isRefusal: true,
      message: form
        ? 'That is too long to send from here. Use the operant command.'
        : 'Too many are ticked. Tick fewer, or act on all that match a search.',
    });
  isBusy = true;
  document.body.classList.add('busy');
  const outcome = await send(query);
  document.body.classList.remove('busy');
  const isBesideField = !!form && showFieldError(form, outcome);
  if (!outcome.isRefusal && query.startsWith('?do=confirm')) forgetTicks();
  if (outcome.goTo) {
    keepNotice(outcome);
    return location.assign(outcome.goTo);
  }
  if (!outcome.isRefusal) form?.reset();
  // The outcome is told once the page shows it.
  if (!isBesideField) await refresh('fresh');
  notify(isBesideField ? {} : outcome);
  isBusy = false;
}

async function send(query: string): Promise<Outcome> {
  try {
    const response = await fetch(query, {
      method: 'POST',
      headers: { [ZONE_HEADER]: ZONE },
      redirect: 'manual',
      signal: AbortSignal.timeout(30_000),
    });
    if (response.headers.get('content-type')?.startsWith('application/json')) {
      const outcome: Outcome = await response.json();
      if (response.ok || outcome.isRefusal) return outcome;
    }
    return {
      isRefusal: true,
      message: `${describeForeignAnswer(response)}${response.status >= 500 ? ' The action may have applied.' : ' Nothing was done.'}`,
    };
  } catch {
    return { isRefusal: true, message: 'The server did not answer, so the action may or may not have applied.' };
  }
}
