import type { OperantError } from '../base/errors.ts';
import type { Thrown } from '../base/values/thrown.ts';
import { describeThrown } from '../base/values/thrown.ts';
import type { Middleware } from './middleware.ts';
import type { OperationContext } from './operation-context.ts';
import { isTracing, traceRun } from './tracing.ts';

/** The middleware for one call of the user's code: the app's, within a span if there is tracing. */
export function middlewareFor(
  call: OperationContext & { readonly revoked?: OperantError | undefined },
): readonly Middleware[] {
  const own = call.context.middleware;
  return isTracing() ? [traceRun(call.row, (thrown) => failureOf(call, thrown)), ...own] : own;
}

/** What a span reports as the attempt's failure. A verdict or an abort counts, whatever `run()` then throws. */
function failureOf(
  { verdict, revoked }: Parameters<typeof middlewareFor>[0],
  thrown: Thrown | undefined,
): Thrown | undefined {
  if (verdict) return 'error' in verdict ? verdict.error : undefined;
  if (revoked) return revoked.code === 'OPERATION_CANCELED' ? undefined : describeThrown(revoked);
  return thrown;
}
