import { html } from 'hono/html';
import type { Problem } from '../reads/problems.ts';
import type { Html } from '../view.ts';
import { idFor } from './links.ts';

/** These are no live regions, since their figures keep changing. The script announces each once, when it appears. */
export function problemList(problems: readonly Problem[]): Html[] {
  return problems.map(
    ({ id, level, title, advice }) =>
      html`<p id="${idFor('problem', id)}" class="problem ${level}"><strong>${title}</strong> <span>${advice}</span></p>`,
  );
}
