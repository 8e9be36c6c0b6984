import { OperantError } from '../../base/errors.ts';

/** The version of the layout, on every storage. */
export const FORMAT = 3;

/** Older code must not write to a store that newer code has reshaped. */
export function checkFormat(found: number): void {
  if (found > FORMAT) throw newerFormat(found);
}

export function newerFormat(found: number): OperantError {
  const message = `The store has format ${found}, but this version of Operant knows formats up to ${FORMAT}. Upgrade the operant package.`;
  return new OperantError('NEWER_FORMAT', message);
}
