import { checkText } from '../../base/input/checks.ts';
import { keyFor } from '../../base/values/key-for.ts';
import type { Draft } from '../../model/transitions.ts';
import type { ClassSettings } from '../../ports/feature.ts';
import type { Feature } from '../feature.ts';
import { Limiter } from './limiter.ts';
import { type LimitClassOptions, parseLimit } from './options.ts';
import { reviewAfterOutsideChange } from './released-permits.ts';

export type { ExclusiveState } from './group-decision.ts';
export { activeGroups, type LimitGroup } from './groups.ts';
export type { LimitClassOptions } from './options.ts';

interface LimitedClass extends ClassSettings {
  readonly groupOf?: (payload: unknown) => unknown;
}

/**
 * Limits: how many operations of a group may run at once, or start in a span of time. Each group has a waitlist and a
 * number of permits. An operation is sent to the workers only with a permit, so a claim never has to be refused.
 */
export const limits: Feature = {
  classOptions: ['limit'],

  define(settings, { limit }: LimitClassOptions<unknown>): LimitedClass {
    if (limit === undefined) return settings;
    const policy = { ...settings.policy, limit: parseLimit(`limit in ${settings.label}`, limit) };
    return { ...settings, policy, groupOf: limit.by };
  },

  prepare(draft, _options, { policy, groupOf, label }: LimitedClass, payload): Draft {
    if (!policy.limit) return draft;
    const group = groupOf && checkText(`The group that the limit of ${label} made from its payload`, groupOf(payload));
    return { ...draft, features: { ...draft.features, group, line: keyFor(policy.name, group ?? null) } };
  },

  derivedWrites: reviewAfterOutsideChange,

  // A client cannot send jobs. What it does to a waitlist reaches an Operator as a follow-up task.
  createService: (context) => (context.connections.hasTransport ? new Limiter(context) : {}),
};
