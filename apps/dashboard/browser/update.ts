/** Brings the page up to date in place, and leaves alone what the person is doing. */

import { Idiomorph } from 'idiomorph';
import { setText } from './messages.ts';

/** A click this soon after another control has moved under the pointer was aimed at the one before. */
const REACTION_MS = 700;

let pointer: { x: number; y: number } | undefined;
let movedAt = -Infinity;

addEventListener('pointermove', ({ clientX: x, clientY: y }) => {
  // Someone who moves the pointer well away has seen the page as it is now.
  if (pointer && Math.hypot(x - pointer.x, y - pointer.y) > 40) movedAt = -Infinity;
  pointer = { x, y };
});

export function hasJustMoved(): boolean {
  return performance.now() - movedAt < REACTION_MS;
}

export function updatePage(html: string): void {
  const main = document.getElementById('main') as HTMLElement;
  const [pointedAt, focused, problems] = [
    controlUnderPointer(),
    document.activeElement,
    new Set(main.querySelectorAll('.problem')),
  ];
  const around = focused && main.contains(focused) ? ancestorsOf(focused) : [];
  const next = Object.assign(document.createElement('template'), { innerHTML: html }).content;
  keepRowsInUse(main, next);
  Idiomorph.morph(main, next.firstElementChild, {
    restoreFocus: false,
    callbacks: {
      beforeNodeMorphed: mayChange,
      beforeAttributeUpdated: mayChangeAttribute,
    },
  });
  // Where the focused thing is gone, the focus goes to what held it, and never to a control that has taken its place.
  if (around.length > 0 && document.activeElement !== focused) focusFirstThatIsLeft(around);
  if (controlUnderPointer() !== pointedAt) movedAt = performance.now();
  document.title = `${document.getElementById('title')?.textContent} · Operant`;
  const appeared = [...main.querySelectorAll('.problem')].filter((problem) => !problems.has(problem));
  if (appeared.length > 0 || [...problems].some(({ isConnected }) => !isConnected))
    setText('announcer', appeared.map((problem) => problem.firstChild?.textContent).join(' '));
  document.dispatchEvent(new Event('updated'));
}

function mayChange(node: Node, next: Node): boolean {
  if (node instanceof HTMLOListElement && node.lastElementChild) {
    appendNewLines(node, next as Element);
    return false;
  }
  if (node instanceof HTMLElement) return node.dataset.owner !== 'script';
  return !(node instanceof Text) || !isSelected(node);
}

function mayChangeAttribute(name: string, element: Element): boolean {
  if (name === 'open' || name === 'checked' || (name === 'tabindex' && element === document.activeElement))
    return false;
  if (!(element instanceof HTMLInputElement)) return true;
  if (name === 'aria-invalid') return !element.form?.matches('[method=post]');
  return name !== 'value' || (element.value === element.defaultValue && element !== document.activeElement);
}

/** A row that has left its list stays in its place for as long as it is in use, says that it has left, and takes no action. */
function keepRowsInUse(main: Element, next: DocumentFragment): void {
  for (const row of main.querySelectorAll<HTMLTableRowElement>('tbody > tr')) {
    const isInUse = row.matches(':focus-within, :has([data-tick]:checked)') || isSelected(row);
    if (!isInUse || next.getElementById(row.id)) continue;
    const [body, kept] = [next.getElementById(row.parentElement?.id ?? ''), row.cloneNode(true) as Element];
    kept.classList.add('left');
    for (const button of kept.querySelectorAll('button')) button.ariaDisabled = 'true';
    body?.insertBefore(kept, body.children[row.sectionRowIndex] ?? null);
  }
}

function isSelected(node: Node): boolean {
  const selection = getSelection();
  return !!selection && !selection.isCollapsed && selection.containsNode(node, true);
}

function controlUnderPointer(): Element | null | undefined {
  return pointer && document.elementFromPoint(pointer.x, pointer.y)?.closest('button, [data-tick]');
}

function ancestorsOf(element: Element | null): Element[] {
  return element ? [element, ...ancestorsOf(element.parentElement)] : [];
}

function focusFirstThatIsLeft(elements: readonly Element[]): void {
  const target = elements.find(({ isConnected }) => isConnected) as HTMLElement | undefined;
  if (target && target.tabIndex < 0) target.tabIndex = -1;
  target?.focus({ preventScroll: true });
}

function appendNewLines(log: Element, next: Element): void {
  for (const line of next.querySelectorAll('li')) {
    if (document.getElementById(line.id)) continue;
    const missed = line.value - (log.lastElementChild as HTMLLIElement).value - 1;
    if (missed > 0) line.dataset.gap = `${missed} dropped before this page could read them`;
    log.append(document.importNode(line, true));
  }
}
