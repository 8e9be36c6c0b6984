import { uniq } from 'es-toolkit';
import type { ClassSettings } from '../../ports/feature.ts';
import type { Feature } from '../feature.ts';
import { auditPayloads } from './audit.ts';
import { parseVersionHistory, upgraded, type VersionOptions } from './upgrades.ts';

export type { VersionOptions } from './upgrades.ts';

/** Versions: a class can be renamed, and can change its payload, while operations of the old kind are still stored. */
export const versions: Feature = {
  classOptions: ['version', 'upgrade', 'formerNames'],

  define(settings, options: VersionOptions): ClassSettings {
    const history = parseVersionHistory(options, settings.label);
    return {
      ...settings,
      names: uniq([...settings.names, ...history.formerNames]),
      policy: { ...settings.policy, version: history.version },
      upgrade: (payload, storedVersion) => upgraded(history, payload, storedVersion, settings.label),
    };
  },

  createService: ({ registry, connections }) => ({
    diagnose: async ({ allPayloads }) =>
      auditPayloads(await registry.discover(), await connections.store(), allPayloads ?? false),
  }),
};
