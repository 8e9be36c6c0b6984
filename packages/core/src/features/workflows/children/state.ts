import type { FeatureState } from '../../../model/feature-state.ts';
import { NO_FEATURE_STATE } from '../../../model/feature-state.ts';
import type { Row } from '../../../model/row.ts';
import { endingAs, referenceTo } from '../../../model/row.ts';
import { dependencyStateOf } from '../../dependencies/index.ts';

/** A parent is also a dependant of each of its children, which keeps those from being pruned or deleted while it needs them. */
export interface ChildState extends FeatureState {
  /** 1 for the child of an operation that has no parent, in which case it is left out. */
  readonly generation?: number;
  /** The lanes of the ordered groups that its ancestors are holding back. */
  readonly above?: readonly string[];
  /** Set on the one child of a call for which its parent is waiting now. */
  readonly wakes?: true;
  /** The references of other operations to wake when it ends, such as an ancestor whose cleanup waits for it. */
  readonly alsoWakes?: readonly string[];
}

export function childStateOf(row: Row): ChildState {
  return row.features ?? NO_FEATURE_STATE;
}

/** An id that a user chose can be used again, so a child may name an earlier operation with its parent's id. */
export function isChildOf(child: Row, parent: Pick<Row, 'id' | 'position'>): boolean {
  const { dependants } = dependencyStateOf(child);
  return child.features?.parent === parent.id && (!!dependants?.pages || dependants?.tail[0] === referenceTo(parent));
}

/** Whether it has been canceled, whatever cleanup is still to come. */
export function isCanceled(row: Row | undefined): boolean {
  return !!row && (row.state === 'canceled' || (!!row.features?.cleanup && endingAs(row) === 'canceled'));
}
