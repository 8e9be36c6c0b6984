import { checkText } from '../base/input/checks.ts';
import { keyFor } from '../base/values/key-for.ts';
import { commonLane } from '../model/groups.ts';
import type { Draft } from '../model/transitions.ts';
import type { Definition } from './definition.ts';

/** Sorts a new operation of a class with a limit or a batch into its groups, and names the lane in which it will wait. */
export function withGroups(draft: Draft, { policy, limits = [], batchOf, label }: Definition, payload: unknown): Draft {
  const batch = batchOf && checkText(`The group that the batch of ${label} made from its payload`, batchOf(payload));
  const groups = limits.map(({ by }) =>
    by ? checkText(`The group that the limit of ${label} made from its payload`, by(payload)) : null,
  );
  const group = groups.find((text) => text !== null);
  const own = limits.length === (policy.shared?.length ?? 0) ? undefined : limits[0];
  if (!own) {
    const features = { ...draft.features, batch, group, groups: policy.shared && groups };
    return { ...draft, features: { ...features, lane: commonLane(draft.policy, features) } };
  }
  const lane = own.order ? keyFor(own.name, groups[0] ?? null, 'ordered') : keyFor(own.name, group ?? null);
  return { ...draft, features: { ...draft.features, group, groups: policy.shared && groups.slice(1), lane } };
}
