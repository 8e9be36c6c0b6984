import type { Outcome } from '../src/protocol.ts';

const KEPT_NOTICE = 'operant notice';
const NOTICE_MS = 10_000;

let noticeTimer: number | undefined;

/** It changes nothing if the text is the same, so a screen reader does not say it again. */
export function setText(id: string, text: string): void {
  const element = document.getElementById(id);
  if (element && element.textContent !== text) element.textContent = text;
}

/** A refusal stays for longer, since it may need reading twice. */
export function notify({ message = '', isRefusal = false }: Outcome): void {
  document.getElementById('notice')?.classList.toggle('refusal', isRefusal);
  setText('notice', message);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => setText('notice', ''), NOTICE_MS * (isRefusal ? 3 : 1));
}

/** For the next page, which shows it once. */
export function keepNotice(outcome: Outcome): void {
  sessionStorage.setItem(KEPT_NOTICE, JSON.stringify(outcome));
}

export function showKeptNotice(): void {
  const kept = sessionStorage.getItem(KEPT_NOTICE);
  sessionStorage.removeItem(KEPT_NOTICE);
  if (kept) notify(JSON.parse(kept));
}
