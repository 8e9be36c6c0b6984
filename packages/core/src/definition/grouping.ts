import { checkText } from '../base/input/checks.ts';
import { keyFor } from '../base/values/key-for.ts';
import type { FeatureState } from '../model/feature-state.ts';
import { commonLane } from '../model/groups.ts';
import type { Draft } from '../model/transitions.ts';
import type { Definition } from './definition.ts';
import type { ClassLimit } from './limit-options.ts';

/** Sorts a new operation of a class with a limit or a batch into its groups, and names the lane in which it will wait. */
export function withGroups(draft: Draft, { policy, limits = [], batchOf, label }: Definition, payload: unknown): Draft {
  const batch = batchOf && checkText(`The group that the batch of ${label} made from its payload`, batchOf(payload));
  const groups = limits.map(({ by }) =>
    by ? checkText(`The group that the limit of ${label} made from its payload`, by(payload)) : null,
  );
  const group = groups.find((text) => text !== null);
  const own = limits.length === (policy.shared?.length ?? 0) ? undefined : limits[0];
  const shared = policy.shared && (own ? groups.slice(1) : groups);
  const lane = own ? ownLane(own, groups[0] ?? null) : commonLane(draft.policy, { groups: shared, batch });
  const state: FeatureState = { group, groups: shared, batch: own ? undefined : batch, lane };
  // A spread gives an object that V8 reads more slowly, and most drafts have no other state.
  return { ...draft, features: draft.features ? { ...draft.features, ...state } : state };
}

function ownLane({ name, order }: ClassLimit, group: string | null): string {
  return order ? keyFor(name, group, 'ordered') : keyFor(name, group);
}
