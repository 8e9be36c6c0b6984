import { expect, it } from 'vitest';
import { FeatureSet } from './feature-set.ts';

it.each(['timers', 'followUps'])('refuses two features that use one name among their %s', (member) => {
  const service = { [member]: { notify: async () => {} } };
  expect(() => new FeatureSet([], [service, service])).toThrow("Two features handle 'notify'");
});
