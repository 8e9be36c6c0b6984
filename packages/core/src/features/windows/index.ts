import { parseDuration } from '../../base/time/duration.ts';
import type { Moment } from '../../base/time/when.ts';
import { parseDurationOrWhen } from '../../base/time/when.ts';
import type { Draft } from '../../model/transitions.ts';
import type { ClassSettings } from '../../ports/feature.ts';
import type { Feature } from '../feature.ts';
import { DEADLINE, deadlineTimerWrites, expireAll } from './deadlines.ts';
import { type WindowCallOptions, type WindowClassOptions, withWindow, withZone } from './options.ts';
import { alignToWindow, deferOrExpire } from './rules.ts';

export { type WindowCallOptions, type WindowClassOptions, withWindow, withZone } from './options.ts';

export interface WindowedClass extends ClassSettings {
  readonly expires?: Moment;
}

/** Windows and deadlines: the hours in which an operation may start, and the time after which it no longer may. */
export const windows: Feature = {
  classOptions: ['window', 'timezone', 'expires'],
  callOptions: ['window', 'expires'],

  define(settings, options: WindowClassOptions & { timezone?: string }): WindowedClass {
    const { expires } = options;
    return {
      ...settings,
      policy: withWindow(settings.policy, withZone(options, options.timezone), settings.label),
      expires: expires === undefined ? undefined : { delay: parseDuration(`expires in ${settings.label}`, expires) },
    };
  },

  prepare(draft, options: WindowCallOptions, settings: WindowedClass): Draft {
    const expires = options.expires === undefined ? settings.expires : parseDurationOrWhen('expires', options.expires);
    const policy = withWindow(draft.policy, options, 'this call');
    if (!expires && policy === draft.policy) return draft;
    return { ...draft, policy, features: expires ? { ...draft.features, expires } : draft.features };
  },

  onCreate: alignToWindow,
  refuseStart: deferOrExpire,
  derivedWrites: deadlineTimerWrites,

  createService: (context) => ({
    timers: { [DEADLINE]: (entries) => expireAll(context, entries) },
  }),
};
