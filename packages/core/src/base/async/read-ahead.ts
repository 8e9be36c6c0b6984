/** Asks for each item while the caller is still at work on the one before, so that the server and this process work side by side. */
export async function* readAhead<T>(source: AsyncGenerator<T>): AsyncGenerator<T> {
  for (let next = source.next(); ; ) {
    const { done, value } = await next;
    if (done) return;
    next = source.next();
    // The caller may stop before it awaits this one.
    next.catch(() => {});
    yield value;
  }
}
