import type { Outcome } from '../src/protocol.ts';

export function enableFields(): void {
  document.addEventListener('input', ({ target }) => {
    if (!(target instanceof HTMLInputElement) || !target.dataset.picks) return;
    (document.getElementById(target.dataset.picks) as HTMLInputElement).value = target.value.replace('T', ' ');
  });
  // A key from a link keeps its spaces, and one that was typed or pasted loses those around it.
  document.addEventListener('formdata', (event) => {
    const { formData, target } = event as FormDataEvent;
    for (const input of (target as HTMLFormElement).querySelectorAll<HTMLInputElement>(
      'input[name]:not([type=hidden])',
    )) {
      const value = input.value === input.defaultValue ? input.value : input.value.trim();
      if (value === '') formData.delete(input.name);
      else formData.set(input.name, value);
    }
  });
  // A page that the browser has kept in memory still has what was typed for the next search.
  addEventListener('pageshow', ({ persisted }) => {
    if (persisted) for (const form of document.querySelectorAll<HTMLFormElement>('[role=search]')) form.reset();
  });
}

/** Clears the form's earlier error. Gives whether the outcome has one that belongs to a field of the form. */
export function showFieldError(form: HTMLFormElement, { field, message = '' }: Outcome): boolean {
  let isShown = false;
  for (const input of form.querySelectorAll<HTMLInputElement>('input[name]')) {
    const [isWrong, note] = [input.name === field, document.getElementById(`${input.id}-error`) as HTMLElement];
    note.dataset.owner = 'script';
    note.textContent = isWrong ? message : '';
    input.ariaInvalid = String(isWrong);
    if (isWrong) input.focus();
    isShown ||= isWrong;
  }
  return isShown;
}
