export interface Caller {
  /** A path or a file URL. Undefined for code that is in no file. */
  readonly file: string | undefined;
  /** Whether the call was made while its module was being loaded, and not within a function. Only V8 can tell, so ask only when needed. */
  isTopLevel(): boolean;
}

/** Where the call of `callee` that is under way was made. */
export function callerOf(callee: (...args: never[]) => unknown): Caller {
  const site = callSiteOf(callee);
  // The code of a module is itself a function, which begins where the file does.
  const isTopLevel = (): boolean => site?.getEnclosingLineNumber() === 1 && site.getEnclosingColumnNumber() === 1;
  return { file: site?.getFileName() ?? undefined, isTopLevel };
}

function callSiteOf(callee: (...args: never[]) => unknown): NodeJS.CallSite | undefined {
  const { prepareStackTrace, stackTraceLimit } = Error;
  const holder: { stack?: NodeJS.CallSite[] } = {};
  try {
    Error.stackTraceLimit = 1;
    Error.prepareStackTrace = (_, sites): NodeJS.CallSite[] => sites;
    Error.captureStackTrace(holder, callee);
    return Array.isArray(holder.stack) ? holder.stack[0] : undefined;
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
}
