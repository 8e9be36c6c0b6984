import { checkChoice } from '../../base/input/checks.ts';
import type { ClassSettings } from '../../ports/feature.ts';
import type { Feature } from '../feature.ts';

export interface ThreadClassOptions {
  /** Runs the class in a pool of worker threads, where it blocks no other run, and a timeout or a cancel really stops it. */
  isolate?: 'thread';
}

/** Threads: this feature only takes the option. `execution/thread-protocol.ts` describes a run in a thread. */
export const threads: Feature = {
  classOptions: ['isolate'],

  /** `file` is added by `@operation`. */
  define(settings, { isolate, file }: ThreadClassOptions & { file?: string }): ClassSettings {
    if (isolate === undefined) return settings;
    checkChoice(`isolate in ${settings.label}`, isolate, ['thread']);
    return { ...settings, threadFile: file ?? 'no file' };
  },
};
