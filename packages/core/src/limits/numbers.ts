import { memoize } from 'es-toolkit';
import type { Definition } from '../definition/definition.ts';
import type { ClassLimit } from '../definition/limit-options.ts';
import type { Registry } from '../definition/registry.ts';
import type { Limit } from '../model/policy.ts';
import type { LimitIdentity } from './group-state.ts';

/** For a registry that is complete. */
export const limitsByName: (registry: Registry) => ReadonlyMap<string, ClassLimit> = memoize(
  (registry: Registry) => {
    const classes: readonly Definition[] = registry.all;
    const namesOf = (limit: ClassLimit, { names }: Definition): readonly string[] =>
      limit.name === names[0] ? names : [limit.name];
    return new Map(
      classes.flatMap((own) =>
        (own.limits ?? []).flatMap((limit) => namesOf(limit, own).map((name) => [name, limit] as const)),
      ),
    );
  },
  { cache: new WeakMap() as Map<Registry, Map<string, ClassLimit>> },
);

/** The numbers come from the class as it is now, so a limit that a deploy has changed also applies to stored operations. */
export function numbersOfClass(registry: Registry, { name, limit }: Pick<LimitIdentity, 'name' | 'limit'>): Limit {
  return limitsByName(registry).get(name)?.numbers ?? limit;
}
