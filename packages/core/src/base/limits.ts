/** The most that Operant accepts or keeps. `docs/reference/sizes.md` lists these for users. */
export const LIMITS = {
  payloadBytes: 1024 * 1024,
  resultBytes: 1024 * 1024,
  progressBytes: 16 * 1024,
  /** Nesting of a payload, result or progress value. */
  depth: 100,
  /** Characters in an id, class name, queue name or tag. */
  nameLength: 200,
  /** Characters in a key, or in the group of a limit. */
  keyLength: 10_000,
  tags: 50,
  dependencies: 250_000,
  /** For one operation: this many steps, and as many sleeps, receives and calls. */
  steps: 10_000,
  /** Sent to one operation. Each may be as large as a payload. */
  messages: 10_000,
  childrenInACall: 250_000,
  children: 1_000_000,
  /** The results of the children of one call, together. */
  outcomeBytes: 64 * 1024 * 1024,
  /** Of children that have children. */
  generations: 1000,
  waitsInABackoff: 100,
  limitsOfAClass: 10,
  batchSize: 10_000,
  /** A batch ends with the item that brings its payloads to this many characters. */
  batchCharacters: 4 * 1024 * 1024,
  priority: 1000,
  /** Longer messages, stacks, reasons and log lines are cut, not refused: they report on work already done. */
  textLength: 8000,
  errorsKept: 25,
  /** Of `this.logger`'s lines, these many of the newest are stored, each with this many characters of message and of fields. */
  logsKept: 50,
  logLength: 1000,
  /** The logger is given this many fields of a line, each with about this many characters. */
  logFields: 200,
  logFieldLength: 64_000,
  pageSize: 1000,
  pointsInASeries: 1000,
  concurrency: 10_000,
} as const;
