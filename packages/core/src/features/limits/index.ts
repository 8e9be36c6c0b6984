import { defined } from '../../base/errors.ts';
import { checkText } from '../../base/input/checks.ts';
import { keyFor } from '../../base/values/key-for.ts';
import type { Policy } from '../../model/policy.ts';
import type { Draft } from '../../model/transitions.ts';
import { commonWaitlist } from '../../model/waitlists.ts';
import type { FeatureService } from '../../ports/feature.ts';
import type { Feature } from '../feature.ts';
import { explainLimits } from './explain.ts';
import { Limiter } from './limiter.ts';
import type { ClassLimit, LimitClassOptions, LimitedClass } from './options.ts';
import { checkSameLimits, parseLimits } from './options.ts';
import { reviewAfterOutsideChange } from './released-permits.ts';
import { StrictOrder } from './strict-order.ts';
import { EXPORTED } from './transfer.ts';
import { NO_NUMBERS } from './usage.ts';

export { eraseGroup, limitsWithGroups } from './erase-group.ts';
export { activeGroups, type LimitGroup } from './groups.ts';
export { type LongestWaiting, longestWaiting } from './held-back.ts';
export type { LimitClassOptions, LimitedClass } from './options.ts';
export { type LimitChange, type StoredLimitChange, setLimit, storedChange, storedChanges } from './overrides.ts';
export {
  type DeclaredLimit,
  declaredLimits,
  type LimitUsage,
  limitKeysOf,
  limitsInUse,
  limitsOfRow,
} from './overview.ts';
export { reviewTask } from './released-permits.ts';

/**
 * Limits: how many operations of a group may run at once, or start in a span of time, and in what order. Each operation
 * waits on one waitlist, and is sent to the workers only with a permit, so a claim never has to be refused.
 *
 * A class's only limit, or an ordered one, has a waitlist for each group. All other limits are _shared_: they only count, and
 * the operations that have the same ones have a waitlist in common. It builds on batches, which gather on waitlists too.
 */
export const limits: Feature = {
  classOptions: ['limit'],
  keptOnReplace: ['turn'],

  define(settings, { limit }: LimitClassOptions<unknown>): LimitedClass {
    if (limit === undefined) return settings;
    const all = parseLimits(settings, limit);
    const isOnly = ({ isNamed }: ClassLimit): boolean => all.length === 1 && !isNamed && !settings.policy.batch;
    const own = all.find((one) => one.order || isOnly(one));
    const shared = all.filter((one) => one !== own);
    const policy: Policy = {
      ...settings.policy,
      limit: own
        ? { ...own.numbers, name: own.name === settings.policy.name ? undefined : own.name, order: own.order }
        : NO_NUMBERS,
      shared: shared.length > 0 ? shared.map(({ name, numbers }) => ({ name, ...numbers })) : undefined,
    };
    return { ...settings, policy, limits: own ? [own, ...shared] : shared };
  },

  checkTogether: checkSameLimits,

  prepare(draft, _options, { policy, limits: all, label }: LimitedClass, payload): Draft {
    if (!all) return draft;
    const groups = all.map(({ by }) =>
      by ? checkText(`The group that the limit of ${label} made from its payload`, by(payload)) : null,
    );
    const group = groups.find((text) => text !== null);
    if (all.length === policy.shared?.length) {
      const features = { ...draft.features, group, groups };
      return { ...draft, features: { ...features, line: commonWaitlist(draft.policy, features) } };
    }
    const { name, order } = defined(all[0]);
    const line = order ? keyFor(name, groups[0] ?? null, 'ordered') : keyFor(name, group ?? null);
    return { ...draft, features: { ...draft.features, group, groups: policy.shared && groups.slice(1), line } };
  },

  derivedWrites: reviewAfterOutsideChange,
  exported: EXPORTED,

  createService(context): FeatureService {
    const order = new StrictOrder(context.connections);
    const ofOrder: FeatureService = {
      insert: (insertion, next) => order.insert(insertion, next),
      explain: async (rows) =>
        new Map([...(await explainLimits(await context.connections.store(), rows)), ...(await order.explain(rows))]),
    };
    // A client cannot send jobs. What it does to a waitlist reaches an Operator as a follow-up task.
    return context.connections.hasTransport ? Object.assign(new Limiter(context), ofOrder) : ofOrder;
  },
};
