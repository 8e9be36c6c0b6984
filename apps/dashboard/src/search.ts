import { type Filter, isSecret, OperantError, parseWhere, type State } from '@operant/core';

const FIELDS = ['state', 'name', 'queue', 'tag', 'key', 'group', 'parent', 'where', 'error', 'from', 'to'] as const;

export type Search = Partial<Record<(typeof FIELDS)[number], string>>;

/** The filters live in the URL, so a search can be linked to. */
export function searchOf(query: URLSearchParams): Search {
  return Object.fromEntries(FIELDS.map((field) => [field, query.get(field)?.trim()]).filter(([, value]) => value));
}

export function filterOf({ state, where, ...rest }: Search): Filter {
  const fields = where === undefined ? undefined : parseWhere('The payload field', where);
  if (namesSecret(fields))
    throw new OperantError('INVALID_ARGUMENT', 'A masked field cannot be searched: the results would give it away.');
  return { ...rest, ...(state ? { state: state as State } : {}), ...(fields ? { where: fields } : {}) };
}

function namesSecret(fields: unknown): boolean {
  return (
    typeof fields === 'object' &&
    fields !== null &&
    Object.entries(fields).some(([key, value]) => isSecret(key) || namesSecret(value))
  );
}
