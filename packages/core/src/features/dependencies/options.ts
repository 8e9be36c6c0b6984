import { invalid, OperantError } from '../../base/errors.ts';
import { checkChoice, isStorable } from '../../base/input/checks.ts';
import { LIMITS } from '../../base/limits.ts';

type Dependency = string | { readonly id: string };

export interface DependencyOptions {
  /** Records or ids of operations that must end first. */
  after?: Dependency | readonly Dependency[];
  /** If one of those fails or is canceled: `'fail'` too, or `'run'` all the same. Default `'fail'`. */
  afterFailure?: 'fail' | 'run';
}

export interface Dependencies {
  readonly ids: readonly string[];
  readonly afterFailure: 'run' | undefined;
}

/** Gives undefined if there are none. */
export function parseDependencies({ after, afterFailure = 'fail' }: DependencyOptions): Dependencies | undefined {
  const rule = checkChoice('afterFailure', afterFailure, ['fail', 'run']);
  const given: readonly unknown[] = after === undefined ? [] : Array.isArray(after) ? after : [after];
  if (given.length > LIMITS.dependencies) {
    const message = `after has ${given.length} operations, but the limit is ${LIMITS.dependencies}. Sum them up in parts, and await the parts.`;
    throw new OperantError('LIMIT_EXCEEDED', message);
  }
  const ids = [...new Set(given.map(idOf))];
  return ids.length === 0 ? undefined : { ids, afterFailure: rule === 'run' ? rule : undefined };
}

function idOf(dependency: unknown): string {
  const id = typeof dependency === 'string' ? dependency : (dependency as { id?: unknown } | null)?.id;
  if (typeof id === 'string' && isStorable(id)) return id;
  throw invalid(
    'An item of after',
    dependency,
    `must be a record or an id.${dependency instanceof Promise ? ' An await is missing.' : ''}`,
  );
}
