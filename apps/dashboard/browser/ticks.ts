/** The ticked operations of one search. They stay ticked across its pages, and do not count on another search's. */

import { setText } from './messages.ts';

const KEPT = 'operant ticks';

const searchOnPage = (): string | undefined => document.querySelector<HTMLElement>('[data-ticks]')?.dataset.ticks;
const boxes = (): HTMLInputElement[] => [...document.querySelectorAll<HTMLInputElement>('[data-tick]')];

export function ticked(): string[] {
  const { search, references = [] } = JSON.parse(sessionStorage.getItem(KEPT) ?? '{}');
  return search === searchOnPage() ? references : [];
}

export function forgetTicks(): void {
  sessionStorage.removeItem(KEPT);
  show();
}

export function enableTicks(): void {
  document.addEventListener('change', ({ target }) => {
    if (target instanceof HTMLInputElement && target.dataset.tick) set([target], target.checked);
  });
  document.addEventListener('click', ({ target }) => {
    const { id } = target as Element;
    if (id === 'tick-page') set(boxes(), true);
    if (id === 'tick-none') forgetTicks();
  });
  document.addEventListener('updated', show);
  addEventListener('pageshow', show);
}

function set(changed: readonly HTMLInputElement[], isTicked: boolean): void {
  const references = new Set(ticked());
  for (const box of changed) references[isTicked ? 'add' : 'delete'](box.dataset.tick ?? '');
  sessionStorage.setItem(KEPT, JSON.stringify({ search: searchOnPage(), references: [...references] }));
  show();
}

function show(): void {
  const references = new Set(ticked());
  for (const box of boxes()) box.checked = references.has(box.dataset.tick ?? '');
  const elsewhere = references.size - boxes().filter(({ checked }) => checked).length;
  setText(
    'tick-scope',
    references.size === 0
      ? 'for all that match'
      : `for the ${references.size} ticked${elsewhere > 0 ? `, ${elsewhere} not on this page` : ''}`,
  );
}
