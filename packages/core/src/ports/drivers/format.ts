import { OperantError } from '../../base/errors.ts';

/** Older code must not write to a store that newer code has reshaped. */
export function checkFormat(found: number, known: number): void {
  if (found <= known) return;
  const message = `The store has format ${found}, but this version of Operant knows formats up to ${known}. Upgrade the operant package.`;
  throw new OperantError('NEWER_FORMAT', message);
}
