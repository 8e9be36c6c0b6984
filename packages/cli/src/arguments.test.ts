import { expect, it } from 'vitest';
import { boolean, duration, integer, names, positive, seconds } from './arguments.ts';

const PARSERS = { boolean, duration: duration('--flag'), integer, names, positive, seconds: seconds('--flag') };

it.each([
  ['integer', ' -7 ', -7],
  ['positive', '+3', 3],
  ['boolean', ' Yes', true],
  ['boolean', 'OFF', false],
  ['names', 'mail, sms,', ['mail', 'sms']],
  ['duration', '1H 30m', 5_400_000],
  ['seconds', '1.5', 1500],
  ['seconds', '2m', 120_000],
])('%s reads %j as %j', (parser, text, value) => {
  expect(PARSERS[parser](text)).toEqual(value);
});

it.each([
  ['integer', '1e3', 'whole number'],
  ['positive', '0', '1 or more'],
  ['boolean', 'maybe', 'true or false'],
  ['duration', '90', 'no unit'],
])('%s refuses %j, and says why', (parser, text, cause) => {
  expect(() => PARSERS[parser](text)).toThrow(cause);
});
