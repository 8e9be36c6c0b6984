export interface Caller {
  /** A path or a file URL. Undefined for code that is in no file. */
  readonly file: string | undefined;
  /** Whether the call was made while its module was being loaded, and not within a function. */
  readonly isTopLevel: boolean;
}

/** Where the call of `callee` that is under way was made. */
export function callerOf(callee: (...args: never[]) => unknown): Caller {
  const [site, outer] = callSitesOf(callee, 2);
  // After a top-level await there is no outer frame. Otherwise it is the loader's, which may be in a package.
  const isLoading = !outer || /^node:internal\/modules|[\\/](pirates|tsx)[\\/]/.test(outer.getFileName() ?? '');
  return { file: site?.getFileName() ?? undefined, isTopLevel: isLoading && !site?.getFunctionName() };
}

/** The frames that lead to the call of `callee` that is under way, nearest first. */
function callSitesOf(callee: (...args: never[]) => unknown, count: number): NodeJS.CallSite[] {
  const { prepareStackTrace, stackTraceLimit } = Error;
  const holder: { stack?: NodeJS.CallSite[] } = {};
  try {
    Error.stackTraceLimit = count;
    Error.prepareStackTrace = (_, sites): NodeJS.CallSite[] => sites;
    Error.captureStackTrace(holder, callee);
    return Array.isArray(holder.stack) ? holder.stack : [];
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
}
