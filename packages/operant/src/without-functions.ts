/** Functions among ioredis's options cannot cross to a thread. It does with the defaults for those. */
export function withoutFunctions(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutFunctions);
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return value;
  const kept = Object.entries(value).filter(([, member]) => typeof member !== 'function');
  return Object.fromEntries(kept.map(([key, member]) => [key, withoutFunctions(member)]));
}
